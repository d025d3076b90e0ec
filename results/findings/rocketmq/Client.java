import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.sysflag.PullSysFlag;
import org.apache.rocketmq.remoting.CommandCustomHeader;
import org.apache.rocketmq.remoting.exception.RemotingTimeoutException;
import org.apache.rocketmq.remoting.netty.NettyClientConfig;
import org.apache.rocketmq.remoting.netty.NettyRemotingClient;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.RequestCode;
import org.apache.rocketmq.remoting.protocol.ResponseCode;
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
      case "read" -> read(args[1]);
      default -> throw new IllegalArgumentException("usage: send TOPIC FIRST LAST | load TOPIC MIB | read TOPIC");
    }
    System.exit(0);
  }

  /** Returns the message's offset, if the answer is the one that a producer reports as SEND_OK. */
  private static String send(String topic, byte[] body) throws Exception {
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
    return call(RequestCode.SEND_MESSAGE, header, body).getExtFields().get("queueOffset");
  }

  private static long endOffset(String topic) throws Exception {
    GetMaxOffsetRequestHeader header = new GetMaxOffsetRequestHeader();
    header.setTopic(topic);
    header.setQueueId(0);
    return Long.parseLong(call(RequestCode.GET_MAX_OFFSET, header, null).getExtFields().get("offset"));
  }

  private static void read(String topic) throws Exception {
    long end = endOffset(topic);
    System.err.println("the end offset is " + end);
    PullMessageRequestHeader header = new PullMessageRequestHeader();
    header.setConsumerGroup("consumers");
    header.setTopic(topic);
    header.setQueueId(0);
    header.setQueueOffset(0L);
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
      for (MessageExt message : MessageDecoder.decodes(ByteBuffer.wrap(answer.getBody()))) {
        System.out.println(message.getQueueOffset() + " " + new String(message.getBody(), UTF_8));
      }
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
