package commitlab.kafka;

import commitlab.protocol.Config;
import commitlab.protocol.Driver;
import commitlab.protocol.Server;
import commitlab.protocol.Store;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntConsumer;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.storage.internals.log.LogConfig;

/** The driver for Kafka's {@code UnifiedLog}, one for each queue. */
public final class KafkaDriver implements Driver {
  private static final int MAX_OPENS = 2000;
  private static final int MAX_BATCH_BYTES = 8 << 20;
  private static final int TIME_INDEX_ENTRY_BYTES = 12;
  private static final int LEAST_INDEX_ENTRIES = 2; // the time index keeps its last for the roll
  private static final Set<String> OPTIONS = Set.copyOf(LogConfig.configNames());

  public static void main(String[] args) {
    if (args.length > 0) {
      System.err.println("This is a commitlab driver, and takes no arguments: use --store kafka.");
      System.exit(2);
    }
    Server.serve(new KafkaDriver());
  }

  @Override
  public About about() {
    return new About(
        "kafka",
        getClass().getPackage().getImplementationVersion(),
        "The broker's logs alone: no network, no replication (on which Kafka usually rests"
            + " durability), and no batching by a client.",
        List.of("power", "kill"),
        MAX_OPENS);
  }

  @Override
  public Offer describe(Config config) {
    Map<String, String> settings = settings(config);
    new LogConfig(settings); // refuses bad values
    return new Offer(settings, List.of("body-checksums", "atomic-batches", "gaps", "overlap"));
  }

  @Override
  public Store open(Config config, IntConsumer arrived) throws IOException {
    return new KafkaStore(config, new LogConfig(settings(config)), arrived);
  }

  private static Map<String, String> settings(Config config) {
    Map<String, String> settings = new TreeMap<>();
    long flushEvery = config.promise().equals("power") ? 1 : Long.MAX_VALUE;
    settings.put(TopicConfig.FLUSH_MESSAGES_INTERVAL_CONFIG, Long.toString(flushEvery));
    settings.put(TopicConfig.RETENTION_MS_CONFIG, "-1");
    settings.put(TopicConfig.FILE_DELETE_DELAY_MS_CONFIG, "0");
    settings.put(TopicConfig.MAX_MESSAGE_BYTES_CONFIG, Integer.toString(MAX_BATCH_BYTES));
    // The public segment.bytes goes no lower than 1 MiB, and the internal one overrides it.
    if (config.logFileBytes() > 0 && !config.options().containsKey(TopicConfig.SEGMENT_BYTES_CONFIG)) {
      long bytes = Math.min(config.logFileBytes(), Integer.MAX_VALUE);
      settings.put(LogConfig.INTERNAL_SEGMENT_BYTES_CONFIG, Long.toString(bytes));
    }
    if (config.queueFileEntries() > 0) {
      long entries = Math.max(config.queueFileEntries(), LEAST_INDEX_ENTRIES);
      settings.put(TopicConfig.SEGMENT_INDEX_BYTES_CONFIG, Long.toString(entries * TIME_INDEX_ENTRY_BYTES));
    }
    for (String name : config.options().keySet()) {
      if (!OPTIONS.contains(name)) {
        throw new IllegalArgumentException(
            "unknown option \"" + name + "\": the options are Kafka's topic configs");
      }
    }
    settings.putAll(config.options());
    return settings;
  }
}
