package commitlab.rocketmq;

import commitlab.protocol.Config;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.apache.rocketmq.store.ConsumeQueue;
import org.apache.rocketmq.store.config.FlushDiskType;
import org.apache.rocketmq.store.config.MessageStoreConfig;
import org.apache.rocketmq.store.queue.BatchConsumeQueue;

/** Values for the fields of {@link MessageStoreConfig}, by the names that broker.conf uses. */
record Settings(Map<String, String> values) {
  /** Settings that would open a socket, write outside the folder, or need RocksDB. */
  private static final Pattern UNSUPPORTED =
      Pattern.compile(
          "(?i)storePath.*|.*StorePaths|ha[A-Z].*|brokerRole|.*dLe?d?ger.*|.*rocksdb.*|storeType"
              + "|debugLockEnable|duplicationEnable");

  private static final long POOL_BYTES = 1L << 30;

  /** Returns the settings for reading a folder, whatever the promise. */
  static Settings base() {
    Settings settings = new Settings(new TreeMap<>());
    settings.set("messageIndexEnable", false);
    settings.set("enableCompaction", false);
    settings.set("diskFallRecorded", false);
    // The same cadence as the default, but the flusher's wait ends at shutdown.
    settings.set("flushCommitLogTimed", false);
    for (String where : new String[] {"Memory", "Disk"}) {
      settings.set("maxTransferCountOnMessageIn" + where, Records.READ_MESSAGES);
      settings.set("maxTransferBytesOnMessageIn" + where, 1 << 20);
    }
    return settings;
  }

  /** Returns the fastest settings that keep the promise, with the options applied. */
  static Settings forPromise(Config config) {
    MessageStoreConfig defaults = new MessageStoreConfig();
    long logBytes =
        config.logFileBytes() > 0
            ? Math.min(config.logFileBytes(), Integer.MAX_VALUE)
            : defaults.getMappedFileSizeCommitLog();
    long entries =
        config.queueFileEntries() > 0
            ? config.queueFileEntries()
            : defaults.getMappedFileSizeConsumeQueue() / ConsumeQueue.CQ_STORE_UNIT_SIZE;
    Settings settings = base();
    settings.set("mappedFileSizeCommitLog", logBytes);
    settings.set("mappedFileSizeConsumeQueue", entries * ConsumeQueue.CQ_STORE_UNIT_SIZE);
    settings.set("mapperFileSizeBatchConsumeQueue", entries * BatchConsumeQueue.CQ_STORE_UNIT_SIZE);
    // Each appending thread has a buffer of this size.
    settings.set("maxMessageSize", Math.min(logBytes, defaults.getMaxMessageSize()));
    boolean power = config.promise().equals("power");
    settings.values.put("flushDiskType", power ? "SYNC_FLUSH" : "ASYNC_FLUSH");
    if (config.promise().equals("none")) {
      settings.set("transientStorePoolEnable", true);
      // Here each commit wakes an untimed flusher, which would then sync sooner than by default.
      settings.set("flushCommitLogTimed", true);
      // Each buffer is as large as a log file. Two serve the current file and the next.
      long buffers = Math.min(POOL_BYTES / logBytes, defaults.getTransientStorePoolSize());
      settings.set("transientStorePoolSize", Math.max(2, buffers));
    }
    settings.values.putAll(config.options());
    return settings;
  }

  void set(String name, long value) {
    values.put(name, Long.toString(value));
  }

  void set(String name, boolean value) {
    values.put(name, Boolean.toString(value));
  }

  /** Refuses what it cannot apply, which a broker's own loader would skip in silence. */
  MessageStoreConfig toStoreConfig() {
    MessageStoreConfig config = new MessageStoreConfig();
    values.forEach((name, text) -> assign(config, name, text));
    return config;
  }

  private static void assign(MessageStoreConfig config, String name, String text) {
    try {
      Field field = MessageStoreConfig.class.getDeclaredField(name);
      if (Modifier.isStatic(field.getModifiers()) || UNSUPPORTED.matcher(name).matches()) {
        throw new IllegalArgumentException("the embedded store does not support it");
      }
      field.setAccessible(true);
      field.set(config, parse(field.getType(), text));
    } catch (NoSuchFieldException unknown) {
      throw new IllegalArgumentException(
          "unknown option \"" + name + "\": the options are MessageStoreConfig's, as in broker.conf");
    } catch (IllegalAccessException | IllegalArgumentException refusal) {
      throw new IllegalArgumentException("option " + name + "=" + text, refusal);
    }
  }

  private static Object parse(Class<?> type, String text) {
    return switch (type.getSimpleName()) {
      case "int" -> Integer.valueOf(text);
      case "long" -> Long.valueOf(text);
      case "double" -> Double.valueOf(text);
      case "FlushDiskType" -> FlushDiskType.valueOf(text);
      case "boolean" -> {
        if (!text.equals("true") && !text.equals("false")) {
          throw new IllegalArgumentException("it must be true or false");
        }
        yield Boolean.valueOf(text);
      }
      default -> text;
    };
  }
}
