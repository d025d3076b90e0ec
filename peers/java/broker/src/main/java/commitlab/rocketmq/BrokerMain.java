package commitlab.rocketmq;

import com.google.gson.Gson;
import commitlab.protocol.Failures;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.rocketmq.broker.BrokerController;

/** Runs whole brokers, to find out whether one starts on a folder. */
public final class BrokerMain {
  private static final String USAGE =
      """
      usage: java -jar broker.jar start
             java -jar broker.jar write-sample NEW_DIR

      start reads lines such as {"folder": DIR, "settings": {NAME: VALUE}}, starts a broker on each
      folder, and answers with a line. That broker runs until the next request. It changes the folder.""";
  private static final Gson JSON = new Gson();

  private record Request(String folder, Map<String, String> settings) {}

  /** Has either why the broker did not start, or what it knows now that it has. */
  private record Answer(String refusal, Map<String, String> knows) {}

  private BrokerMain() {}

  public static void main(String[] args) {
    PrintStream results = System.out;
    System.setOut(System.err);
    Logging.showWarnings();
    int exitCode = 0;
    try {
      keepNameLookupsLocal();
      if (args.length == 1 && args[0].equals("start")) {
        startEach(results);
      } else if (args.length == 2 && args[0].equals("write-sample")) {
        BrokerSample.write(Files.createDirectory(Path.of(args[1])));
      } else {
        throw new IllegalArgumentException(USAGE);
      }
    } catch (Exception | LinkageError failure) {
      System.err.println(Failures.describe(failure));
      exitCode = 2;
    }
    System.exit(exitCode); // brokers leave threads behind
  }

  /** RocketMQ looks up the machine's own name. With a hosts file of its own, the JVM asks no DNS server. */
  private static void keepNameLookupsLocal() throws IOException {
    Path hosts = Files.createTempFile("hosts", "");
    hosts.toFile().deleteOnExit();
    String name = Files.readAllLines(Path.of("/proc/sys/kernel/hostname")).get(0);
    Files.writeString(hosts, "127.0.0.1 localhost " + name + "\n");
    System.setProperty("jdk.net.hosts.file", hosts.toString());
  }

  private static void startEach(PrintStream results) throws IOException {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    String line = requests.readLine();
    while (line != null) {
      Request request = JSON.fromJson(line, Request.class);
      WholeBroker broker = new WholeBroker(Path.of(request.folder()), request.settings());
      results.println(JSON.toJson(start(broker)));
      results.flush();
      line = requests.readLine();
      // A shutdown sleeps for seconds, and the next broker need not wait for that.
      Thread stopping = new Thread(broker.controller::shutdown);
      stopping.setDaemon(true);
      if (line != null) {
        stopping.start();
      }
    }
  }

  private static Answer start(WholeBroker broker) {
    try {
      broker.start();
    } catch (Exception failure) {
      return new Answer(Failures.describe(failure), null);
    }
    return new Answer(null, knowledge(broker.controller));
  }

  /** Lists what a user would miss: topics, groups, consumers' offsets and the bounds of the queues. */
  private static Map<String, String> knowledge(BrokerController broker) {
    Map<String, String> knows = new TreeMap<>();
    broker.getTopicConfigManager().getTopicConfigTable().forEach(
        (name, topic) -> knows.put("topic " + name, topic.getWriteQueueNums() + " queues"));
    broker.getSubscriptionGroupManager().getSubscriptionGroupTable().keySet().forEach(
        name -> knows.put("group " + name, "exists"));
    broker.getConsumerOffsetManager().getOffsetTable().forEach(
        (name, offsets) -> knows.put("offsets " + name, new TreeMap<>(offsets).toString()));
    broker.getMessageStore().getQueueStore().getConsumeQueueTable().forEach(
        (topic, queues) -> queues.forEach(
            (id, queue) -> knows.put("queue " + topic + " " + id, RocketStore.boundsOf(queue).toString())));
    return knows;
  }
}
