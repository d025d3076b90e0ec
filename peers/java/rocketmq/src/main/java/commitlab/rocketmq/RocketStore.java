package commitlab.rocketmq;

import commitlab.protocol.Config;
import commitlab.protocol.Message;
import commitlab.protocol.Store;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntConsumer;
import org.apache.rocketmq.store.DefaultMessageStore;
import org.apache.rocketmq.store.GetMessageResult;
import org.apache.rocketmq.store.GetMessageStatus;
import org.apache.rocketmq.store.MessageArrivingListener;
import org.apache.rocketmq.store.logfile.MappedFile;
import org.apache.rocketmq.store.queue.ConsumeQueueInterface;
import org.apache.rocketmq.store.queue.CqUnit;

/** A running {@link DefaultMessageStore}, behind the protocol's operations. */
final class RocketStore implements Store {
  private static final long DISPATCH_POLL_NS = 20_000;
  private static final ThreadLocal<Appender> APPENDERS = ThreadLocal.withInitial(Appender::new);

  private final List<Config.Queue> queues;
  private final Embedded embedded;
  private final DefaultMessageStore store;
  private volatile boolean expiring;

  RocketStore(Config config, IntConsumer arrived) throws IOException {
    queues = config.queues();
    List<String> batchTopics = new ArrayList<>();
    config.topics().stream().filter(Config.Topic::batch).forEach(t -> batchTopics.add(t.name()));
    embedded =
        new Embedded(Path.of(config.dir()), Settings.forPromise(config), batchTopics, listener(arrived));
    store = embedded.store;
  }

  private MessageArrivingListener listener(IntConsumer arrived) {
    Map<String, Integer> firstQueues = new HashMap<>();
    for (int queue = 0; queue < queues.size(); queue++) {
      firstQueues.putIfAbsent(queues.get(queue).topic().name(), queue);
    }
    return (topic, id, offset, tagsCode, storeTime, filter, properties) -> {
      Integer first = firstQueues.get(topic);
      if (first != null) {
        arrived.accept(first + id);
      }
    };
  }

  @Override
  public long append(int queue, Message[] messages) throws IOException {
    return APPENDERS.get().append(store, queues.get(queue), messages);
  }

  @Override
  public Callable<Long> startAppend(int queue, Message[] messages) throws IOException {
    return APPENDERS.get().start(store, queues.get(queue), messages);
  }

  @Override
  public void read(int number, long from, Visitor visitor) throws IOException {
    GetMessageResult result = pull(number, from);
    if (namesRemovedFile(result) && !expiring && from == bounds(number).min()) {
      result = pullPastRemoved(number, from, result);
    }
    try {
      switch (result.getStatus()) {
        case OFFSET_TOO_SMALL, OFFSET_OVERFLOW_BADLY, MESSAGE_WAS_REMOVING ->
            throw new IOException("RocketMQ answered " + result.getStatus() + " at offset " + from);
        default -> {
          List<ByteBuffer> records = result.getMessageBufferList();
          for (int i = 0; i < records.size(); i++) {
            Records.visit(records.get(i), result.getMessageQueueOffset().get(i), from, visitor);
          }
        }
      }
    } finally {
      result.release();
    }
  }

  private GetMessageResult pull(int number, long from) throws IOException {
    Config.Queue queue = queues.get(number);
    return Records.pull(store, queue.topic().name(), queue.id(), from, Records.READ_MESSAGES);
  }

  private static boolean namesRemovedFile(GetMessageResult result) {
    return result.getStatus() == GetMessageStatus.OFFSET_FOUND_NULL
        || result.getStatus() == GetMessageStatus.MESSAGE_WAS_REMOVING;
  }

  /**
   * Follows the offsets that RocketMQ suggests, as its consumers do. After a crash during an expiry,
   * a queue's min can lie among the removed messages. That is a hole, but the later messages are not lost.
   */
  private GetMessageResult pullPastRemoved(int number, long from, GetMessageResult first)
      throws IOException {
    GetMessageResult result = first;
    for (long at = from; namesRemovedFile(result) && result.getNextBeginOffset() > at; ) {
      at = result.getNextBeginOffset();
      result = pull(number, at);
    }
    return result.getStatus() == GetMessageStatus.FOUND ? result : first;
  }

  @Override
  public Bounds bounds(int queue) {
    return boundsOf(index(queue));
  }

  static Bounds boundsOf(ConsumeQueueInterface index) {
    long min = index.getMinOffsetInQueue();
    long max = index.getMaxOffsetInQueue();
    return new Bounds(min < 0 ? max : min, max); // an empty batch queue has a min of -1
  }

  private ConsumeQueueInterface index(int number) {
    Config.Queue queue = queues.get(number);
    return store.findConsumeQueue(queue.topic().name(), queue.id());
  }

  @Override
  public void quiesce() throws IOException {
    commitPool();
    long appended = store.getMaxPhyOffset(); // Appends may go on, so the dispatcher may never be idle.
    while (store.dispatchBehindBytes() > 0 && dispatched() < appended) {
      if (!store.getRunningFlags().isWriteable()) {
        throw new IOException("RocketMQ has flagged itself unwritable, and dispatches no more");
      }
      LockSupport.parkNanos(DISPATCH_POLL_NS);
    }
  }

  /** Returns a position below which every record has its entry. Appends meanwhile only lower it. */
  private long dispatched() {
    return store.getConfirmOffset() - store.dispatchBehindBytes();
  }

  // Under the promise none, messages wait in the process's memory until they are committed to a file.
  private void commitPool() throws IOException {
    while (store.isTransientStorePoolEnable() && store.remainHowManyDataToCommit() > 0) {
      boolean stalled = store.getCommitLog().getMappedFileQueue().commit(0);
      if (stalled && store.remainHowManyDataToCommit() > 0) {
        throw new IOException("RocketMQ could not write its buffers to the log");
      }
    }
  }

  /**
   * Under SYNC_FLUSH the store holds that an acknowledged message is safe already, and flushing its
   * queues for it would hide the faults in that.
   */
  @Override
  public void sync() throws IOException {
    quiesce();
    if (!store.isSyncDiskFlush()) {
      flush(embedded.logFiles());
      flush(embedded.queueFiles());
    }
  }

  private static void flush(List<MappedFile> files) throws IOException {
    for (MappedFile file : files) {
      int written = file.getReadPosition();
      if (file.flush(0) < written) {
        throw new IOException("RocketMQ could not flush " + file.getFileName());
      }
    }
  }

  /** Does what the store's retention does, up to a position instead of an age. */
  @Override
  public void expire(long[] before) throws IOException {
    quiesce();
    long needed = firstNeeded(before);
    long files =
        embedded.logFiles().stream().filter(f -> f.getFileFromOffset() + f.getFileSize() <= needed).count();
    if (files > 0) {
      // A file that a reader holds is only closed to new readers, and goes at a later expiry.
      int forceAfterMs = store.getMessageStoreConfig().getDestroyMapedFileIntervalForcibly();
      expiring = true;
      try {
        store.getCommitLog().deleteExpiredFile(0, 0, forceAfterMs, true, (int) files);
        embedded.queues().forEach(index -> index.deleteExpiredFile(store.getMinPhyOffset()));
      } finally {
        expiring = false;
      }
    }
  }

  /** Returns the log position of the first record that must stay. */
  private long firstNeeded(long[] before) {
    long needed = dispatched();
    for (int queue = 0; queue < before.length; queue++) {
      Bounds bounds = bounds(queue);
      long kept = Math.max(before[queue], bounds.min());
      if (kept < bounds.max()) {
        CqUnit entry = index(queue).get(kept);
        needed = Math.min(needed, entry == null ? 0 : entry.getPos());
      }
    }
    return needed;
  }

  @Override
  public void close() throws IOException {
    try {
      quiesce(); // what the pause in the store's shutdown is for
    } finally {
      embedded.close();
    }
  }

  @Override
  public void abandon() throws IOException {
    embedded.abandon();
  }
}
