package commitlab.protocol;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** The protocol's JSON messages, and the descriptor that replies go to. */
final class Wire {
  static final int VERSION = 1;
  static final int STAMP_BYTES = Long.BYTES;
  static final Gson JSON =
      new GsonBuilder()
          .setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES)
          .disableHtmlEscaping()
          .create();

  record Request(String op) {}

  record Run(
      String ops,
      String data,
      List<Producer> producers,
      List<Consumer> consumers,
      List<Task> maintenance,
      Retention retention,
      long durationNs,
      long spinNs,
      boolean stream,
      boolean stamp) {
    Run {
      producers = Objects.requireNonNullElse(producers, List.of());
      consumers = Objects.requireNonNullElse(consumers, List.of());
      maintenance = Objects.requireNonNullElse(maintenance, List.of());
    }
  }

  record Producer(
      int first, int records, long appends, long delayNs, double intervalNs, String timings, int inFlight) {}

  record Consumer(int[] queues, long[] from, String timings) {
    Consumer {
      queues = Objects.requireNonNullElse(queues, new int[0]);
      from = Objects.requireNonNullElse(from, new long[0]);
    }
  }

  record Task(String op, long after, long[] before) {
    Task {
      before = Objects.requireNonNullElse(before, new long[0]);
    }
  }

  record Retention(long[] keep, long pauseNs) {
    Retention {
      keep = Objects.requireNonNullElse(keep, new long[0]);
    }
  }

  record Truncate(int queue, long end) {}

  record Scan(String out, boolean digest, boolean stamp) {}

  record Expire(long[] before) {
    Expire {
      before = Objects.requireNonNullElse(before, new long[0]);
    }
  }

  record Hello(
      int protocol,
      String name,
      String version,
      String note,
      int maxOpens,
      Map<String, Driver.Offer> promises) {}

  record Opened(long openNs) {}

  record Ran(long startNs, long endNs) {}

  record Scanned(List<Queue> queues) {}

  record Queue(long min, long max, String error) {}

  /** The reply that carries no data: a failure, or a success if {@code error} is null. */
  record Outcome(String error) {}

  record Ack(String event, int producer, Long offset, String error) {}

  record Seen(String event, int queue, long offset, long crc) {}

  record TaskEvent(String event, int task, String error) {}

  private final OutputStream replies;

  Wire(OutputStream replies) {
    this.replies = replies;
  }

  /** Writes one line, whole, from any thread. */
  void send(Record message) throws IOException {
    byte[] line = (JSON.toJson(message) + "\n").getBytes(StandardCharsets.UTF_8);
    synchronized (replies) {
      replies.write(line);
    }
  }
}
