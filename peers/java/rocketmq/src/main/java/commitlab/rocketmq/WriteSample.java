package commitlab.rocketmq;

import static commitlab.rocketmq.SampleWriter.with;

import commitlab.protocol.Failures;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.common.topic.TopicValidator;
import org.apache.rocketmq.store.ConsumeQueue;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.queue.BatchConsumeQueue;
import org.rocksdb.RocksDBException;

/** The {@code write-sample} command, which has RocketMQ write a small folder for tests to read. */
final class WriteSample {
  private static final List<String> KINDS =
      List.of(
          "plain", "batch", "every-kind", "record-crc", "ext-lmq", "expired", "killed", "truncated", "stale-entries");
  private static final String USAGE =
      "usage: commitlab-driver-rocketmq write-sample KIND NEW_DIR\n\nKIND is one of " + KINDS + ".";

  // The files are tiny, so that a few records fill many of them.
  private static final int LOG_FILE_BYTES = 4096;
  private static final int QUEUE_FILE_ENTRIES = 10;
  private static final int ROUNDS = 24;

  private static final List<String> BATCH_TOPICS = List.of("metrics");

  private final Embedded embedded;
  private final DefaultMessageStore store;
  private final SampleWriter writer;

  private WriteSample(String kind, Path dir) throws IOException {
    embedded = new Embedded(Files.createDirectory(dir), settings(kind), BATCH_TOPICS, null);
    store = embedded.store;
    writer = new SampleWriter(store);
  }

  /** Returns the exit code. */
  static int run(List<String> args) {
    if (args.size() != 2 || !KINDS.contains(args.get(0))) {
      System.err.println(USAGE);
      return 2;
    }
    try {
      new WriteSample(args.get(0), Path.of(args.get(1))).write(args.get(0));
      return 0;
    } catch (IOException | RocksDBException | RuntimeException failure) {
      System.err.println(Failures.describe(failure));
      return 2;
    }
  }

  private static Settings settings(String kind) {
    Settings settings = Settings.base();
    settings.set("mappedFileSizeCommitLog", LOG_FILE_BYTES);
    settings.set("mappedFileSizeConsumeQueue", QUEUE_FILE_ENTRIES * ConsumeQueue.CQ_STORE_UNIT_SIZE);
    settings.set("mapperFileSizeBatchConsumeQueue", QUEUE_FILE_ENTRIES * BatchConsumeQueue.CQ_STORE_UNIT_SIZE);
    settings.set("enabledAppendPropCRC", kind.equals("record-crc"));
    if (kind.equals("every-kind")) {
      settings.set("messageIndexEnable", true);
      settings.set("maxHashSlotNum", 16);
      settings.set("maxIndexNum", 256);
    }
    if (kind.equals("ext-lmq")) {
      settings.set("enableConsumeQueueExt", true);
      settings.set("mappedFileSizeConsumeQueueExt", 512);
      settings.set("enableLmq", true);
      settings.set("enableMultiDispatch", true);
    }
    return settings;
  }

  private void write(String kind) throws IOException, RocksDBException {
    if (kind.equals("expired")) {
      for (int i = 0; i < QUEUE_FILE_ENTRIES + 3; i++) {
        writer.put(writer.message("retired", 0));
      }
    }
    for (int round = 0; round < ROUNDS; round++) {
      putOrders(round);
      switch (kind) {
        case "plain" -> writer.put(writer.clientBatch("payments", 0, 1 + round % 3));
        case "batch", "expired", "killed", "truncated", "stale-entries" -> putMetrics(round);
        case "every-kind" -> putRareKinds(round);
        case "ext-lmq" -> putForLightQueues(round);
        default -> writer.put(writer.message("payments", 0));
      }
    }
    switch (kind) {
      case "expired" -> expire(2);
      case "truncated" -> truncateAndAppend(false);
      case "stale-entries" -> truncateAndAppend(true);
      case "killed" -> Runtime.getRuntime().halt(0); // which runs none of the store's shutdown
      default -> {}
    }
    embedded.close();
  }

  private void putOrders(int round) throws IOException {
    writer.put(writer.message("orders", 0));
    writer.put(writer.message("orders", round % 4 == 3 ? 2 : 1));
  }

  private void putMetrics(int round) throws IOException {
    writer.put(writer.innerBatch("metrics", 0, 1 + round % 4));
    if (round % 2 == 0) {
      writer.put(round % 4 == 0 ? writer.message("metrics", 1) : writer.innerBatch("metrics", 1, 2));
    }
  }

  private void putRareKinds(int round) throws IOException {
    putMetrics(round);
    switch (round % 6) {
      case 0 -> putIpv6Hosts();
      case 1 -> putTransaction();
      case 2 -> writer.put(writer.message("%RETRY%" + "g".repeat(130), 0)); // too long for a V1 record
      case 3 -> writer.put(writer.clientBatch("payments", 1, 3));
      case 4 -> {
        int level = 1 + round / 6;
        MessageExtBrokerInner delayed = writer.message(TopicValidator.RMQ_SYS_SCHEDULE_TOPIC, level - 1);
        writer.put(with(delayed, MessageConst.PROPERTY_DELAY_TIME_LEVEL, Integer.toString(level)));
      }
      default -> writer.put(with(writer.message("payments", 0), "note", "a property of the user's"));
    }
  }

  private void putIpv6Hosts() throws IOException {
    for (int hosts = 1; hosts <= 3; hosts++) {
      MessageExtBrokerInner message = writer.message("hosts", 0);
      if ((hosts & 1) != 0) {
        message.setBornHost(SampleWriter.IPV6_HOST);
      }
      if ((hosts & 2) != 0) {
        message.setStoreHost(SampleWriter.IPV6_HOST);
      }
      writer.put(message);
    }
  }

  // Only the commit gets a queue entry.
  private void putTransaction() throws IOException {
    for (int step :
        List.of(
            MessageSysFlag.TRANSACTION_PREPARED_TYPE,
            MessageSysFlag.TRANSACTION_ROLLBACK_TYPE,
            MessageSysFlag.TRANSACTION_COMMIT_TYPE)) {
      MessageExtBrokerInner message = writer.message("payments", 0);
      message.setSysFlag(step);
      writer.put(message);
    }
  }

  private void putForLightQueues(int round) throws IOException {
    String queues = "%LMQ%all,%LMQ%device-" + round % 2;
    writer.put(with(writer.message("devices", 0), MessageConst.PROPERTY_INNER_MULTI_DISPATCH, queues));
  }

  private void expire(int logFiles) {
    store.getCommitLog().deleteExpiredFile(0, 0, 0, true, logFiles);
    embedded.queues().forEach(queue -> queue.deleteExpiredFile(store.getMinPhyOffset()));
  }

  /**
   * Cuts the log back, as a replica does that has lost an election, and appends to it. RocketMQ
   * erases nothing, so whole records still lie beyond the new end. So do their queue entries, unless
   * each queue gets as many new messages as it lost.
   */
  private void truncateAndAppend(boolean leaveEntries) throws IOException, RocksDBException {
    final int cutRecords = 4;
    // This record leaves no room for another, so all that follow lie in one new file.
    putOrder(LOG_FILE_BYTES - 180);
    putOrder(100);
    // The new records will end within this one, and so bring no later one back to life.
    long cut = putOrder(LOG_FILE_BYTES / 3);
    for (int i = 1; i < cutRecords; i++) {
      putOrder(100);
    }
    if (leaveEntries) {
      putOrders(0);
      putMetrics(0);
    }
    store.truncateDirtyFiles(cut);
    for (int i = 0; i < cutRecords; i++) {
      putOrder(50);
    }
  }

  private long putOrder(int bodyBytes) throws IOException {
    MessageExtBrokerInner order = writer.message("orders", 0);
    order.setBody("x".repeat(bodyBytes).getBytes(StandardCharsets.US_ASCII));
    return writer.put(order);
  }
}
