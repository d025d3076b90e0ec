package commitlab.rocketmq;

import commitlab.protocol.Config;
import commitlab.protocol.Driver;
import commitlab.protocol.Server;
import commitlab.protocol.Store;
import java.io.IOException;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;
import org.apache.rocketmq.store.config.FlushDiskType;
import org.apache.rocketmq.store.config.MessageStoreConfig;

/** The driver for Apache RocketMQ's {@code DefaultMessageStore}. */
public final class RocketDriver implements Driver {
  private static final int MAX_OPENS = 5000;

  public static void main(String[] args) {
    PrintStream results = System.out;
    System.setOut(System.err);
    Logging.showWarnings();
    if (args.length == 0) {
      Server.serve(new RocketDriver());
    } else if (args[0].equals("write-sample")) {
      System.exit(WriteSample.run(List.of(args).subList(1, args.length)));
    } else {
      System.exit(ServeFolder.run(List.of(args), results));
    }
  }

  @Override
  public About about() {
    return new About(
        "rocketmq",
        getClass().getPackage().getImplementationVersion(),
        "The broker's store alone: no network, replication or key index.",
        List.of("power", "kill", "none"),
        MAX_OPENS);
  }

  @Override
  public Offer describe(Config config) {
    Settings settings = Settings.forPromise(config);
    MessageStoreConfig effective = settings.toStoreConfig();
    List<String> claims = new ArrayList<>(List.of("rocketmq-format"));
    if (effective.isCheckCRCOnRecover()) {
      claims.add("body-checksums");
    }
    // CommitLog.getConfirmOffset then holds the dispatcher back to the flushed position.
    if (effective.getFlushDiskType() == FlushDiskType.SYNC_FLUSH && !effective.isReadUnCommitted()) {
      claims.add("seen-stays");
    }
    if (effective.getFlushDiskType() == FlushDiskType.SYNC_FLUSH) {
      claims.add("pipelining");
    }
    // With the pool, this driver commits the buffers itself, and needs the appends to have stopped.
    if (!effective.isTransientStorePoolEnable()) {
      claims.add("overlap");
    }
    return new Offer(settings.values(), claims);
  }

  @Override
  public Store open(Config config, IntConsumer arrived) throws IOException {
    return new RocketStore(config, arrived);
  }
}
