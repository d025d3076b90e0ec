package commitlab.kafka;

import commitlab.protocol.Config;
import commitlab.protocol.Message;
import commitlab.protocol.Store;
import java.io.File;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.IntConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.server.storage.log.FetchIsolation;
import org.apache.kafka.server.util.FileLock;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.log.CleanerConfig;
import org.apache.kafka.storage.internals.log.LogCleaner;
import org.apache.kafka.storage.internals.log.LogConfig;
import org.apache.kafka.storage.internals.log.LogDirFailureChannel;
import org.apache.kafka.storage.internals.log.LogManager;
import org.apache.kafka.storage.internals.log.LogStartOffsetIncrementReason;
import org.apache.kafka.storage.internals.log.ProducerStateManagerConfig;
import org.apache.kafka.storage.internals.log.UnifiedLog;
import org.apache.kafka.storage.log.metrics.BrokerTopicStats;

/**
 * A log directory under the broker's own {@link LogManager}, so that checkpoints, the mark of a
 * clean shutdown and recovery are Kafka's and not the driver's.
 */
final class KafkaStore implements Store {
  private static final int LEADER_EPOCH = 0;
  private static final int READ_BYTES = 256 << 10;

  // A broker's defaults.
  private static final int THREADS = 2;
  private static final long CHECKPOINT_MS = 60_000;
  private static final long RETENTION_CHECK_MS = 300_000;
  private static final long FIRST_TASK_MS = 30_000;
  private static final int TRANSACTION_TIMEOUT_MS = 900_000;
  private static final int PRODUCER_EXPIRY_MS = 86_400_000;
  private static final int PRODUCER_EXPIRY_CHECK_MS = 600_000;

  private static final BrokerTopicStats STATS = new BrokerTopicStats();
  private static final ThreadLocal<Batches> BATCHES = ThreadLocal.withInitial(Batches::new);

  private final File dir;
  private final IntConsumer arrived;
  private final KafkaScheduler scheduler = new KafkaScheduler(THREADS);
  private final LogDirFailureChannel failures = new LogDirFailureChannel(1);
  private final LogManager manager;
  private final List<UnifiedLog> logs = new ArrayList<>();

  // A broker keeps a deleted segment open for a minute, for the reads in flight. This driver has
  // it closed at once, so it lets those reads end before a log's start moves.
  private final ReadWriteLock starts = new ReentrantReadWriteLock();

  KafkaStore(Config config, LogConfig settings, IntConsumer arrived) throws IOException {
    this.dir = new File(config.dir()).getAbsoluteFile();
    this.arrived = arrived;
    manager = newManager(settings);
    scheduler.startup();
    try {
      manager.startup(Set.of());
      checkOnline();
      for (Config.Queue queue : config.queues()) {
        UnifiedLog log =
            manager.getOrCreateLog(new TopicPartition(queue.topic().name(), queue.id()), Optional.empty());
        log.assignEpochStartOffset(LEADER_EPOCH, log.logEndOffset()); // as on becoming the leader
        logs.add(log);
      }
    } catch (Exception failure) {
      abandon();
      throw new IOException("Kafka did not start", failure);
    }
  }

  private LogManager newManager(LogConfig settings) throws IOException {
    return new LogManager(
        List.of(dir),
        List.of(),
        topic -> new Properties(),
        settings,
        new CleanerConfig(false),
        THREADS,
        settings.flushMs > 0 ? settings.flushMs : 1,
        CHECKPOINT_MS,
        CHECKPOINT_MS,
        RETENTION_CHECK_MS,
        TRANSACTION_TIMEOUT_MS,
        new ProducerStateManagerConfig(PRODUCER_EXPIRY_MS, false),
        PRODUCER_EXPIRY_CHECK_MS,
        scheduler,
        STATS,
        failures,
        Time.SYSTEM,
        false,
        FIRST_TASK_MS,
        LogCleaner::new);
  }

  // A broker halts when its only log directory has failed.
  private void checkOnline() throws IOException {
    if (failures.hasOfflineLogDir(dir.getPath())) {
      throw new IOException("Kafka has taken the folder offline after an I/O error");
    }
  }

  @Override
  public long append(int queue, Message[] messages) throws IOException {
    long first = logs.get(queue).appendAsLeader(BATCHES.get().encode(messages), LEADER_EPOCH).firstOffset();
    arrived.accept(queue);
    return first;
  }

  @Override
  public void read(int queue, long from, Visitor visitor) throws IOException {
    UnifiedLog log = logs.get(queue);
    starts.readLock().lock();
    try {
      if (from != log.logEndOffset()) {
        BATCHES.get().decode(log.read(from, READ_BYTES, FetchIsolation.LOG_END, true).records, from, visitor);
      }
    } finally {
      starts.readLock().unlock();
    }
  }

  @Override
  public Bounds bounds(int queue) {
    return new Bounds(logs.get(queue).logStartOffset(), logs.get(queue).logEndOffset());
  }

  @Override
  public void quiesce() {} // a message is readable when its append returns

  @Override
  public void sync() throws IOException {
    for (UnifiedLog log : logs) {
      log.flush(true);
    }
    checkOnline();
  }

  /** Does what a DeleteRecords request does, and then the next pass of retention. */
  @Override
  public void expire(long[] before) throws IOException {
    for (int queue = 0; queue < before.length; queue++) {
      UnifiedLog log = logs.get(queue);
      long start = Math.min(before[queue], log.updateHighWatermark(log.logEndOffset()));
      if (raiseStart(log, start)) {
        log.deleteOldSegments();
      }
    }
    checkOnline();
  }

  private boolean raiseStart(UnifiedLog log, long start) {
    starts.writeLock().lock();
    try {
      return log.maybeIncrementLogStartOffset(start, LogStartOffsetIncrementReason.ClientRecordDeletion);
    } finally {
      starts.writeLock().unlock();
    }
  }

  @Override
  public void close() throws IOException {
    try {
      stopScheduler();
      checkOnline();
      manager.shutdown();
      checkOnline();
    } catch (IOException | RuntimeException failure) {
      abandon();
      throw failure;
    }
  }

  @Override
  public void abandon() throws IOException {
    stopScheduler();
    manager.allLogs().forEach(UnifiedLog::closeQuietly);
    for (FileLock lock : manager.dirLocks()) {
      lock.unlockAndClose();
    }
  }

  private void stopScheduler() throws IOException {
    try {
      scheduler.shutdown();
    } catch (InterruptedException interrupted) {
      throw new InterruptedIOException("waiting for Kafka's background tasks");
    }
  }
}
