package commitlab.rocketmq;

import com.google.common.hash.Hashing;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import commitlab.protocol.Failures;
import commitlab.protocol.Store;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.GetMessageResult;
import org.apache.rocketmq.store.queue.ConsumeQueueInterface;

/** The {@code serve-folder} command, which prints what RocketMQ serves from existing folders. */
final class ServeFolder {
  private static final String USAGE =
      """
      usage: commitlab-driver-rocketmq serve-folder [--opt NAME=VALUE]... DIR...

      Opens each folder with RocketMQ, prints what it serves as JSON lines, and closes it.
      Recovery changes a folder, so give it a copy. Exits with 1 if any did not open.""";
  private static final Gson JSON = new GsonBuilder().serializeNulls().disableHtmlEscaping().create();

  private final PrintWriter out;
  private final Map<String, String> options = new TreeMap<>();
  private final List<String> dirs = new ArrayList<>();

  private ServeFolder(OutputStream results) {
    out = new PrintWriter(results, false, StandardCharsets.UTF_8);
  }

  /** Returns the exit code. */
  static int run(List<String> args, OutputStream results) {
    ServeFolder command = new ServeFolder(results);
    try {
      command.parse(args.iterator());
      boolean allOpened = true;
      for (String dir : command.dirs) {
        allOpened &= command.serve(dir);
        command.out.flush();
      }
      return allOpened ? 0 : 1;
    } catch (IOException | RuntimeException failure) {
      System.err.println(Failures.describe(failure));
      return 2;
    }
  }

  private void parse(Iterator<String> args) {
    boolean valid = args.next().equals("serve-folder");
    while (valid && args.hasNext()) {
      String arg = args.next();
      String[] option = arg.equals("--opt") && args.hasNext() ? args.next().split("=", 2) : new String[0];
      if (option.length == 2) {
        options.put(option[0], option[1]);
      } else {
        valid = !arg.startsWith("-") && dirs.add(arg);
      }
    }
    if (!valid || dirs.isEmpty()) {
      throw new IllegalArgumentException(USAGE);
    }
    new Settings(options).toStoreConfig(); // refuse a bad option before any folder is changed
  }

  private boolean serve(String dir) throws IOException {
    JsonObject heading = new JsonObject();
    heading.addProperty("folder", dir);
    Embedded embedded;
    try {
      embedded = open(new Folder(Path.of(dir)));
    } catch (IOException | RuntimeException failure) {
      heading.addProperty("error", Failures.describe(failure));
      print(heading);
      return false;
    }
    print(heading);
    List<ConsumeQueueInterface> queues = embedded.queues();
    queues.sort(
        Comparator.comparing(ConsumeQueueInterface::getTopic).thenComparing(ConsumeQueueInterface::getQueueId));
    for (ConsumeQueueInterface queue : queues) {
      printQueue(embedded.store, queue);
    }
    embedded.close();
    return true;
  }

  private Embedded open(Folder folder) throws IOException {
    // RocketMQ would make a store of any folder, and deletes the queues of one that has no log.
    if (!Files.isDirectory(folder.root().resolve("commitlog"))) {
      throw new IOException("there is no commitlog folder in it");
    }
    Settings settings = folder.settings();
    settings.values().putAll(options);
    return new Embedded(folder.root(), settings, folder.batchTopics(), null);
  }

  private void printQueue(DefaultMessageStore store, ConsumeQueueInterface queue) throws IOException {
    Store.Bounds bounds = RocketStore.boundsOf(queue);
    JsonObject line = lineFor(queue);
    line.addProperty("min", bounds.min());
    line.addProperty("max", bounds.max());
    print(line);
    for (long offset = bounds.min(); offset < bounds.max(); ) {
      GetMessageResult result = Records.pull(store, queue.getTopic(), queue.getQueueId(), offset, 1);
      long next = Math.max(offset + 1, result.getNextBeginOffset());
      print(entry(queue, offset, next - offset, result));
      result.release();
      offset = next;
    }
  }

  private static JsonObject entry(ConsumeQueueInterface queue, long offset, long count, GetMessageResult result) {
    JsonObject line = lineFor(queue);
    line.addProperty("offset", offset);
    line.addProperty("count", count);
    if (result.getMessageBufferList().isEmpty()) {
      line.addProperty("error", result.getStatus().name());
      return line;
    }
    MessageExt record = MessageDecoder.decode(result.getMessageBufferList().get(0), true, false);
    if (record == null) {
      line.addProperty("error", "the bytes served are not a record");
      return line;
    }
    line.addProperty("physical_offset", result.getMessageMapedList().get(0).getStartOffset());
    line.addProperty("size", result.getMessageMapedList().get(0).getSize());
    line.addProperty("store_time", record.getStoreTimestamp());
    line.addProperty("tag", record.getTags());
    byte[] body = record.getBody() == null ? new byte[0] : record.getBody();
    line.addProperty("body_sha256", Hashing.sha256().hashBytes(body).toString());
    if (!record.getTopic().equals(queue.getTopic()) || record.getQueueId() != queue.getQueueId()) {
      line.addProperty("record_topic", record.getTopic());
      line.addProperty("record_queue", record.getQueueId());
    }
    return line;
  }

  private static JsonObject lineFor(ConsumeQueueInterface queue) {
    JsonObject line = new JsonObject();
    line.addProperty("topic", queue.getTopic());
    line.addProperty("queue", queue.getQueueId());
    return line;
  }

  private void print(JsonObject line) {
    out.println(JSON.toJson(line));
  }
}
