package commitlab.rocketmq;

import static commitlab.rocketmq.SampleWriter.with;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import org.apache.rocketmq.broker.BrokerController;
import org.apache.rocketmq.common.ConfigManager;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.body.SetMessageRequestModeRequestBody;

/** Has a whole broker write a small folder with one of each file that it loads at its start. */
final class BrokerSample {
  private static final Map<String, String> SETTINGS =
      Map.of(
          "mappedFileSizeCommitLog", "4096",
          "mappedFileSizeConsumeQueue", "200",
          "mapperFileSizeBatchConsumeQueue", "460",
          "maxHashSlotNum", "16",
          "maxIndexNum", "256");
  private static final String GROUP = "billing";
  private static final int ROUNDS = 16;
  private static final int TIMERS = 4;
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private BrokerSample() {}

  static void write(Path dir) throws Exception {
    WholeBroker whole = new WholeBroker(dir, SETTINGS);
    whole.start();
    BrokerController broker = whole.controller;
    declareTopic(broker, "orders", 2, Map.of());
    declareTopic(broker, "reminders", 1, Map.of());
    declareTopic(broker, "metrics", 1, Map.of("+queue.type", "BatchCQ"));
    declareTopic(broker, "prices", 1, Map.of("+cleanup.policy", "COMPACTION"));
    putMessages(broker);
    recordConsumers(broker);
    await(() -> broker.getTimerMessageStore().getCommitQueueOffset() == TIMERS);
    await(() -> Files.exists(dir.resolve("compaction/compactionCq/prices/0/00000000000000000000")));
    // A broker does this each second, and its checkpoint then says so. WholeBroker turns that off.
    broker.getTimerMessageStore().getTimerLog().getMappedFileQueue().flush(0);
    // Each file is saved twice, so that it has a .bak with the same contents.
    for (int round = 0; round < 2; round++) {
      managers(broker).forEach(ConfigManager::persist);
    }
    broker.shutdown();
  }

  private static void declareTopic(BrokerController broker, String name, int queues, Map<String, String> attributes) {
    TopicConfig topic = new TopicConfig(name, queues, queues);
    topic.setAttributes(new HashMap<>(attributes));
    broker.getTopicConfigManager().updateTopicConfig(topic);
  }

  private static void putMessages(BrokerController broker) throws IOException {
    SampleWriter writer = new SampleWriter(broker.getMessageStore());
    for (int round = 0; round < ROUNDS; round++) {
      writer.put(writer.message("orders", 0));
      writer.put(writer.message("orders", 1));
      writer.put(writer.innerBatch("metrics", 0, 1 + round % 3));
      if (round < TIMERS) {
        // The delays are long, so that nothing is delivered while the sample is written.
        writer.put(with(writer.message("reminders", 0), MessageConst.PROPERTY_TIMER_DELAY_SEC, "86400"));
        writer.put(with(writer.message("reminders", 0), MessageConst.PROPERTY_DELAY_TIME_LEVEL, "18"));
        writer.put(with(writer.message("prices", 0), MessageConst.PROPERTY_KEYS, "item-" + round % 2));
      }
    }
  }

  private static void recordConsumers(BrokerController broker) {
    broker.getSubscriptionGroupManager().findSubscriptionGroupConfig(GROUP); // which makes the group
    broker.getConsumerOffsetManager().commitOffset("sample", GROUP, "orders", 0, 5);
    broker.getConsumerOffsetManager().commitOffset("sample", GROUP, "orders", 1, ROUNDS);
    broker.getConsumerFilterManager().register("orders", GROUP, "amount > 100", "SQL92", 1);
    broker.getConsumerOrderInfoManager().update(
        "attempt", false, "orders", GROUP, 0, System.currentTimeMillis(), 1000, List.of(5L, 6L), new StringBuilder());
    SetMessageRequestModeRequestBody mode = new SetMessageRequestModeRequestBody();
    mode.setMode(MessageRequestMode.POP);
    broker.getQueryAssignmentProcessor().getMessageRequestModeManager().setMessageRequestMode("orders", GROUP, mode);
  }

  private static List<ConfigManager> managers(BrokerController broker) {
    return List.of(
        broker.getTopicConfigManager(),
        broker.getTopicQueueMappingManager(),
        broker.getSubscriptionGroupManager(),
        broker.getConsumerOffsetManager(),
        broker.getConsumerFilterManager(),
        broker.getConsumerOrderInfoManager(),
        broker.getScheduleMessageService(),
        broker.getQueryAssignmentProcessor().getMessageRequestModeManager(),
        broker.getTimerMessageStore().getTimerMetrics(),
        broker.getTransactionalMessageService().getTransactionMetrics());
  }

  private static void await(BooleanSupplier done) throws IOException, InterruptedException {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (!done.getAsBoolean()) {
      if (System.nanoTime() > deadline) {
        throw new IOException("the broker did not take in the messages within " + PATIENCE);
      }
      Thread.sleep(10);
    }
  }
}
