package commitlab.rocketmq;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExtBatch;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.store.MessageStore;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.PutMessageStatus;

/** Makes messages of each kind, with seeded contents, and puts them in a store. */
final class SampleWriter {
  /** The hosts are only recorded in each message: nothing connects or listens. */
  static final InetSocketAddress IPV6_HOST = new InetSocketAddress("::1", 10911);

  private static final InetSocketAddress IPV4_HOST = new InetSocketAddress("127.0.0.1", 10911);

  /** Among them are no tag, text beyond ASCII, and a word whose hash is the lowest int. */
  private static final List<String> TAGS = List.of("TagA", "", "TagB", "订单", "😀", "polygenelubricants");

  private static final int MAX_BODY_BYTES = 80;
  private static final long DISPATCH_POLL_NS = 1_000_000;

  private final MessageStore store;
  private final Random random = new Random(1);
  private int serial;

  SampleWriter(MessageStore store) {
    this.store = store;
  }

  /** Returns an ordinary message, which the caller may change before it is put. */
  MessageExtBrokerInner message(String topic, int queue) {
    MessageExtBrokerInner message = addressed(new MessageExtBrokerInner(), topic, queue);
    fill(message);
    return message;
  }

  /** Returns messages that the store will split into a record each. */
  MessageExtBatch clientBatch(String topic, int queue, int count) {
    MessageExtBatch batch = addressed(new MessageExtBatch(), topic, queue);
    batch.setBody(items(count));
    return batch;
  }

  /** Returns messages that the store will keep as one record, in a batch queue. */
  MessageExtBrokerInner innerBatch(String topic, int queue, int count) {
    MessageExtBrokerInner batch = message(topic, queue);
    batch.setBody(items(count));
    batch.setSysFlag(MessageSysFlag.INNER_BATCH_FLAG | MessageSysFlag.NEED_UNWRAP_FLAG);
    return with(batch, MessageConst.PROPERTY_INNER_NUM, Integer.toString(count));
  }

  static MessageExtBrokerInner with(MessageExtBrokerInner message, String property, String value) {
    MessageAccessor.putProperty(message, property, value);
    return message;
  }

  /** Returns the position of the record, once its queue has it too. */
  long put(MessageExtBrokerInner message) throws IOException {
    message.setPropertiesString(MessageDecoder.messageProperties2String(message.getProperties()));
    PutMessageResult result =
        message instanceof MessageExtBatch batch ? store.putMessages(batch) : store.putMessage(message);
    if (result.getPutMessageStatus() != PutMessageStatus.PUT_OK || !result.isOk()) {
      throw new IOException("RocketMQ answered " + result.getPutMessageStatus());
    }
    while (store.dispatchBehindBytes() > 0) {
      LockSupport.parkNanos(DISPATCH_POLL_NS);
    }
    return result.getAppendMessageResult().getWroteOffset();
  }

  private static <T extends MessageExtBrokerInner> T addressed(T message, String topic, int queue) {
    message.setTopic(topic);
    message.setQueueId(queue);
    message.setBornTimestamp(System.currentTimeMillis());
    message.setBornHost(IPV4_HOST);
    message.setStoreHost(IPV4_HOST);
    MessageAccessor.setProperties(message, new HashMap<>());
    return message;
  }

  private void fill(Message message) {
    serial++;
    byte[] body = new byte[serial % 11 == 0 ? 0 : 1 + random.nextInt(MAX_BODY_BYTES)];
    for (int i = 0; i < body.length; i++) {
      body[i] = (byte) ('a' + (serial + i) % 26);
    }
    message.setBody(body);
    Map<String, String> properties = new HashMap<>();
    properties.put(MessageConst.PROPERTY_TAGS, TAGS.get(random.nextInt(TAGS.size())));
    properties.put(MessageConst.PROPERTY_KEYS, serial % 3 == 0 ? "key-" + serial : "");
    properties.values().removeIf(String::isEmpty);
    MessageAccessor.setProperties(message, properties);
  }

  private byte[] items(int count) {
    List<Message> items = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      Message item = new Message();
      fill(item);
      items.add(item);
    }
    return MessageDecoder.encodeMessages(items);
  }
}
