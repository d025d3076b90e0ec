package commitlab.rocketmq;

import commitlab.protocol.Config;
import commitlab.protocol.Message;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExtBatch;
import org.apache.rocketmq.common.message.MessageExtBrokerInner;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.PutMessageResult;
import org.apache.rocketmq.store.PutMessageStatus;

/** One thread's means of handing messages to the store, as a broker's request handler would. */
final class Appender {
  /** Only recorded in each message: nothing connects or listens. */
  private static final InetSocketAddress HOST = new InetSocketAddress("127.0.0.1", 0);

  /** A batch item's size, magic number, checksum, flag, and lengths of body and properties. */
  private static final int ITEM_OVERHEAD_BYTES = 22;

  /** The most that the store adds to a message: a header, properties of its own and an end marker. */
  private static final int RECORD_OVERHEAD_BYTES = 92 + 64 + 8;

  // The store takes only whole arrays, and has copied one by the time that it answers.
  private byte[] body = new byte[0];

  long append(DefaultMessageStore store, Config.Queue queue, Message[] messages) throws IOException {
    MessageExtBrokerInner put = prepare(store, queue, messages);
    return offsetOf(put instanceof MessageExtBatch batch ? store.putMessages(batch) : store.putMessage(put));
  }

  /** The store writes the record before these calls return. Only the wait for its flush is put off. */
  Callable<Long> start(DefaultMessageStore store, Config.Queue queue, Message[] messages) throws IOException {
    MessageExtBrokerInner put = prepare(store, queue, messages);
    Future<PutMessageResult> result =
        put instanceof MessageExtBatch batch ? store.asyncPutMessages(batch) : store.asyncPutMessage(put);
    return () -> offsetOf(result.get());
  }

  private MessageExtBrokerInner prepare(DefaultMessageStore store, Config.Queue queue, Message[] messages)
      throws IOException {
    MessageExtBrokerInner put;
    int records = 1;
    if (messages.length == 1) {
      put = single(messages[0]);
    } else if (queue.topic().batch()) {
      put = innerBatch(messages);
    } else {
      put = new MessageExtBatch();
      fill(put, items(messages), new HashMap<>());
      records = messages.length;
    }
    put.setTopic(queue.topic().name());
    put.setQueueId(queue.id());
    checkFit(put, records, store.getMessageStoreConfig().getMappedFileSizeCommitLog());
    return put;
  }

  private static long offsetOf(PutMessageResult result) throws IOException {
    if (result.getPutMessageStatus() != PutMessageStatus.PUT_OK || !result.isOk()) {
      throw new IOException("RocketMQ answered " + result.getPutMessageStatus());
    }
    return result.getAppendMessageResult().getLogicsOffset();
  }

  // A broker's files dwarf its messages. Given one that cannot fit, the store blanks out a whole file.
  private static void checkFit(MessageExtBrokerInner put, int records, int fileBytes) throws IOException {
    int text = put.getTopic().length() + put.getPropertiesString().length();
    long mostBytes = put.getBody().length + (long) records * (RECORD_OVERHEAD_BYTES + 3 * text);
    if (mostBytes > fileBytes) {
      throw new IOException(
          "an append of " + put.getBody().length + " bytes is too large for a log file of " + fileBytes);
    }
  }

  private MessageExtBrokerInner single(Message message) {
    System.arraycopy(message.data(), message.start(), body(message.length()), 0, message.length());
    MessageExtBrokerInner put = new MessageExtBrokerInner();
    fill(put, body, propertiesOf(message));
    return put;
  }

  private MessageExtBrokerInner innerBatch(Message[] messages) throws IOException {
    if (messages.length > Short.MAX_VALUE) {
      throw new IOException("an inner batch cannot count " + messages.length + " messages");
    }
    Map<String, String> properties = new HashMap<>();
    properties.put(MessageConst.PROPERTY_INNER_NUM, Integer.toString(messages.length));
    MessageExtBrokerInner put = new MessageExtBrokerInner();
    fill(put, items(messages), properties);
    put.setSysFlag(MessageSysFlag.INNER_BATCH_FLAG | MessageSysFlag.NEED_UNWRAP_FLAG);
    return put;
  }

  private static void fill(MessageExtBrokerInner put, byte[] content, Map<String, String> properties) {
    put.setBody(content);
    MessageAccessor.setProperties(put, properties);
    put.setPropertiesString(textOf(properties));
    put.setBornTimestamp(System.currentTimeMillis());
    put.setBornHost(HOST);
    put.setStoreHost(HOST);
  }

  /** Makes what {@code MessageDecoder.encodeMessages} does, with one copy of each body and not three. */
  private byte[] items(Message[] messages) throws IOException {
    byte[][] properties = new byte[messages.length][];
    int size = 0;
    for (int i = 0; i < messages.length; i++) {
      properties[i] = textOf(propertiesOf(messages[i])).getBytes(StandardCharsets.UTF_8);
      if (properties[i].length > Short.MAX_VALUE) {
        throw new IOException("a tag and key of " + properties[i].length + " bytes are too long");
      }
      size = Math.addExact(size, ITEM_OVERHEAD_BYTES + messages[i].length() + properties[i].length);
    }
    ByteBuffer items = ByteBuffer.wrap(body(size));
    for (int i = 0; i < messages.length; i++) {
      Message message = messages[i];
      items.putInt(ITEM_OVERHEAD_BYTES + message.length() + properties[i].length);
      items.putInt(0).putInt(0).putInt(0);
      items.putInt(message.length()).put(message.data(), message.start(), message.length());
      items.putShort((short) properties[i].length).put(properties[i]);
    }
    return items.array();
  }

  private byte[] body(int length) {
    if (body.length != length) {
      body = new byte[length];
    }
    return body;
  }

  private static Map<String, String> propertiesOf(Message message) {
    Map<String, String> properties = new HashMap<>();
    if (!message.tag().isEmpty()) {
      properties.put(MessageConst.PROPERTY_TAGS, message.tag());
    }
    if (!message.key().isEmpty()) {
      properties.put(MessageConst.PROPERTY_KEYS, message.key());
    }
    return properties;
  }

  private static String textOf(Map<String, String> properties) {
    return properties.isEmpty() ? "" : MessageDecoder.messageProperties2String(properties);
  }
}
