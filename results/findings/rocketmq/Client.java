import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.sysflag.MessageSysFlag;
import org.apache.rocketmq.common.sysflag.PullSysFlag;
import org.apache.rocketmq.remoting.CommandCustomHeader;
import org.apache.rocketmq.remoting.exception.RemotingTimeoutException;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RequestCode;
import org.apache.rocketmq.remoting.protocol.ResponseCode;
import org.apache.rocketmq.remoting.protocol.header.CreateTopicRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.GetMaxOffsetRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.PullMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.SendMessageRequestHeader;

/**
 * Sends or reads messages in queue 0 of a topic, and prints the offset and body of each. It makes a
 * producer's and a consumer's requests straight to the broker, so that no name server is needed.
 */
public final class Client {
  private static final NettyRemotingClient REMOTING = new NettyRemotingClient(new NettyClientConfig());
  private static final long TIMEOUT_MILLIS = 20_000;
  private static final int PRODUCERS = 8;

  private Client() {}

  public static void main(String[] args) throws Exception {
    // The client's threads would keep the JVM alive, and take seconds to stop.
    Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> {
      e.printStackTrace();
      System.exit(2);
    });
    REMOTING.start();
    switch (args[0]) {
      case "send" -> {
        for (int i = Integer.parseInt(args[2]); i <= Integer.parseInt(args[3]); i++) {
          String body = "message-" + i;
          System.out.println(send(args[1], body.getBytes(UTF_8)) + " " + body);
        }
      }
      case "load" -> {
        for (int i = 0; i < Integer.parseInt(args[2]); i++) {
          send(args[1], new byte[1 << 20]);
        }
      }
      case "batches" -> sendBatches(args[1], Integer.parseInt(args[2]), Integer.parseInt(args[3]), Integer.parseInt(args[4]));
      case "create-batch-topic" -> createBatchTopic(args[1]);
      case "read" -> read(args[1], args.length > 2 ? Long.parseLong(args[2]) : 0);
      default -> throw new IllegalArgumentException("usage: send TOPIC FIRST LAST | load TOPIC MIB"
          + " | batches TOPIC FIRST LAST SIZE | create-batch-topic TOPIC | read TOPIC [OFFSET]");
    }
    System.exit(0);
  }

  /** Returns the message's offset, if the answer is the one that a producer reports as SEND_OK. */
  private static String send(String topic, byte[] body) throws Exception {
    return call(RequestCode.SEND_MESSAGE, sendHeader(topic), body).getExtFields().get("queueOffset");
  }

  /** Sends the messages with these numbers in batches of the given size, several batches at a time. */
  private static void sendBatches(String topic, int first, int last, int size) throws Exception {
    List<Callable<String>> batches = new ArrayList<>();
    for (int i = first; i <= last; i += size) {
      int from = i;
      batches.add(() -> sendBatch(topic, from, Math.min(from + size - 1, last)));
    }
    // Large batches keep the broker busy even when they go one at a time.
    ExecutorService producers = Executors.newFixedThreadPool(size == 1 ? PRODUCERS : 1);
    for (Future<String> lines : producers.invokeAll(batches)) {
      System.out.print(lines.get());
    }
  }

  /** Returns a line for each message, with its offset and body. */
  private static String sendBatch(String topic, int first, int last) throws Exception {
    List<Message> messages = new ArrayList<>();
    for (int i = first; i <= last; i++) {
      messages.add(new Message(topic, ("message-" + i).getBytes(UTF_8)));
    }
    SendMessageRequestHeader header = sendHeader(topic);
    header.setBatch(true);
    // A batch topic stores a batch as one record only if it has this key, which a producer always sets.
    header.setProperties(header.getProperties() + "UNIQ_KEY\u0001" + first + "\u0002");
    RemotingCommand answer = call(RequestCode.SEND_MESSAGE, header, MessageDecoder.encodeMessages(messages));
    long offset = Long.parseLong(answer.getExtFields().get("queueOffset"));
    StringBuilder lines = new StringBuilder();
    for (int i = first; i <= last; i++) {
      lines.append(offset++).append(" message-").append(i).append('\n');
    }
    return lines.toString();
  }

  private static SendMessageRequestHeader sendHeader(String topic) {
    SendMessageRequestHeader header = new SendMessageRequestHeader();
    header.setProducerGroup("producers");
    header.setTopic(topic);
    header.setDefaultTopic("TBW102"); // The broker makes a new topic after this one.
    header.setDefaultTopicQueueNums(1);
    header.setQueueId(0);
    header.setSysFlag(0);
    header.setFlag(0);
    header.setBornTimestamp(System.currentTimeMillis());
    header.setProperties("WAIT\u0001true\u0002");
    return header;
  }

  private static void createBatchTopic(String topic) throws Exception {
    CreateTopicRequestHeader header = new CreateTopicRequestHeader();
    header.setTopic(topic);
    header.setDefaultTopic("TBW102");
    header.setReadQueueNums(1);
    header.setWriteQueueNums(1);
    header.setPerm(6); // It may be read and written.
    header.setTopicFilterType("SINGLE_TAG");
    header.setAttributes("+queue.type=BatchCQ");
    call(RequestCode.UPDATE_AND_CREATE_TOPIC, header, null);
  }

  private static long endOffset(String topic) throws Exception {
    GetMaxOffsetRequestHeader header = new GetMaxOffsetRequestHeader();
    header.setTopic(topic);
    header.setQueueId(0);
    return Long.parseLong(call(RequestCode.GET_MAX_OFFSET, header, null).getExtFields().get("offset"));
  }

  private static void read(String topic, long from) throws Exception {
    long end = endOffset(topic);
    System.err.println("the end offset is " + end);
    PullMessageRequestHeader header = new PullMessageRequestHeader();
    header.setConsumerGroup("consumers");
    header.setTopic(topic);
    header.setQueueId(0);
    header.setQueueOffset(from);
    header.setMaxMsgNums(32);
    header.setSysFlag(PullSysFlag.buildSysFlag(false, false, true, false));
    header.setSubscription("*");
    header.setExpressionType("TAG");
    header.setSubVersion(0L);
    header.setCommitOffset(0L);
    header.setSuspendTimeoutMillis(0L);
    while (header.getQueueOffset() < end) {
      RemotingCommand answer;
      try {
        answer = call(RequestCode.PULL_MESSAGE, header, null);
      } catch (RemotingTimeoutException e) {
        System.err.println("a pull at offset " + header.getQueueOffset() + " gets no answer");
        return;
      }
      StringBuilder lines = new StringBuilder();
      for (MessageExt stored : MessageDecoder.decodes(ByteBuffer.wrap(answer.getBody()))) {
        boolean batch = MessageSysFlag.check(stored.getSysFlag(), MessageSysFlag.INNER_BATCH_FLAG);
        List<Message> messages = batch ? MessageDecoder.decodeMessages(ByteBuffer.wrap(stored.getBody())) : List.of(stored);
        long offset = stored.getQueueOffset();
        for (Message message : messages) {
          lines.append(offset++).append(' ').append(new String(message.getBody(), UTF_8)).append('\n');
        }
      }
      System.out.print(lines);
      header.setQueueOffset(Long.parseLong(answer.getExtFields().get("nextBeginOffset")));
    }
  }

  private static RemotingCommand call(int code, CommandCustomHeader header, byte[] body) throws Exception {
    RemotingCommand request = RemotingCommand.createRequestCommand(code, header);
    request.setBody(body);
    RemotingCommand answer = REMOTING.invokeSync("127.0.0.1:10911", request, TIMEOUT_MILLIS);
    if (answer.getCode() != ResponseCode.SUCCESS) {
      throw new IOException("the broker answered " + answer.getCode() + ": " + answer.getRemark());
    }
    return answer;
  }
}
