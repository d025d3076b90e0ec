package commitlab.protocol;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;

/** Answers the harness's requests. */
public final class Server {
  private final Driver driver;
  private final Wire wire;
  private final Workers workers = new Workers();
  private Session session; // null while no store is open

  /** An open store, with what a run needs to know of it. */
  record Session(Store store, int queues, Arrivals arrivals, boolean readableAtOnce) {
    void requireOneForEachQueue(long[] before) throws IOException {
      if (before.length != queues) {
        throw new IOException("expire has " + before.length + " offsets for " + queues + " queues");
      }
    }
  }

  private Server(Driver driver, Wire wire) {
    this.driver = driver;
    this.wire = wire;
  }

  /** Serves until the harness hangs up, and then exits, leaving any open store as it is. */
  public static void serve(Driver driver) {
    if (!Pipes.exist()) {
      System.err.println(
          "This is a commitlab driver, and descriptors 3 and 4 are not pipes. Have crashtest or bench"
              + " start it:\n    crashtest check-driver 'exec:java ...'");
      System.exit(2);
    }
    int status = 0;
    try {
      Pipes pipes = Pipes.open();
      var lines = new BufferedReader(new InputStreamReader(pipes.requests(), StandardCharsets.UTF_8));
      var server = new Server(driver, new Wire(pipes.replies()));
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        server.wire.send(server.answer(line));
      }
    } catch (IOException | ReflectiveOperationException | Error fatal) {
      fatal.printStackTrace();
      status = 2;
    }
    System.exit(status); // a store's threads would keep the JVM alive
  }

  private Record answer(String line) {
    try {
      return handle(line);
    } catch (Exception failure) {
      return new Wire.Outcome(Failures.describe(failure));
    }
  }

  private Record handle(String line) throws Exception {
    String op = String.valueOf(Wire.JSON.fromJson(line, Wire.Request.class).op());
    return switch (op) {
      case "hello" -> hello(Wire.JSON.fromJson(line, Config.class));
      case "open" -> open(Wire.JSON.fromJson(line, Config.class));
      case "run" -> new Run(session(), Wire.JSON.fromJson(line, Wire.Run.class), wire).on(workers);
      case "scan" -> Scan.of(session(), Wire.JSON.fromJson(line, Wire.Scan.class));
      default -> {
        perform(op, line);
        yield new Wire.Outcome(null);
      }
    };
  }

  private void perform(String op, String line) throws Exception {
    switch (op) {
      case "sync" -> session().store().sync();
      case "quiesce" -> session().store().quiesce();
      case "expire" -> expire(Wire.JSON.fromJson(line, Wire.Expire.class).before());
      case "truncate" -> truncate(Wire.JSON.fromJson(line, Wire.Truncate.class));
      case "close" -> release().close();
      case "abandon" -> release().abandon();
      default -> throw new IllegalArgumentException("unknown op \"" + op + "\"");
    }
  }

  private Wire.Hello hello(Config config) {
    Driver.About about = driver.about();
    Map<String, Driver.Offer> offers = new LinkedHashMap<>();
    for (String promise : about.promises()) {
      Driver.Offer offer = driver.describe(config.under(promise));
      Map<String, String> settings = new TreeMap<>(offer.settings());
      settings.put("java.version", System.getProperty("java.version"));
      settings.put("java.options", System.getProperty("commitlab.java.options", "").strip());
      offers.put(promise, new Driver.Offer(settings, offer.claims()));
    }
    return new Wire.Hello(
        Wire.VERSION, about.name(), about.version(), about.note(), about.maxOpens(), offers);
  }

  private Wire.Opened open(Config config) throws Exception {
    if (session != null) {
      throw new IOException("a store is already open");
    }
    if (config.promise() == null || !driver.about().promises().contains(config.promise())) {
      throw new IOException("the promise \"" + config.promise() + "\" is not offered");
    }
    if (config.dir() == null || !Files.isDirectory(Path.of(config.dir()))) {
      throw new IOException(config.dir() + " is not a folder");
    }
    int queues = config.queues().size();
    Arrivals arrivals = new Arrivals();
    long start = Clock.now();
    Store store = driver.open(config, arrivals);
    session = new Session(store, queues, arrivals, driver instanceof SimpleDriver);
    return new Wire.Opened(Clock.now() - start);
  }

  private void expire(long[] before) throws Exception {
    session().requireOneForEachQueue(before);
    session.store().expire(before);
  }

  private void truncate(Wire.Truncate request) throws Exception {
    if (request.queue() < 0 || request.queue() >= session().queues()) {
      throw new IOException("there is no queue " + request.queue());
    }
    session.store().truncate(request.queue(), request.end());
  }

  private Session session() throws IOException {
    if (session == null) {
      throw new IOException("no store is open");
    }
    return session;
  }

  private Store release() throws IOException {
    Store store = session().store();
    session = null;
    return store;
  }
}
