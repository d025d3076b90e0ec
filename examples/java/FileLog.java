import commitlab.protocol.*;
import java.io.*;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.*;
import java.util.*;
import java.util.zip.CRC32;

/** A store that logs each change to one file, and serves from memory. docs/java.md explains it. */
public final class FileLog implements Store {
  private final List<List<byte[]>> queues = new ArrayList<>();
  private final RandomAccessFile file;
  private final boolean syncAlways;
  private boolean failed;

  public static void main(String[] args) {
    String[] claims = {"atomic-batches", "durable-recovery", "overlap", "truncate"};
    Server.serve(Driver.of("filelog", FileLog::new)
        .promise("power", Map.of("fsync", "always"), claims)
        .promise("kill", Map.of("fsync", "never"), claims));
  }

  FileLog(Config config) throws IOException {
    syncAlways = config.options().get("fsync").equals("always");
    config.queues().forEach(queue -> queues.add(new ArrayList<>()));
    Path path = Path.of(config.dir(), "log");
    file = new RandomAccessFile(path.toFile(), "rw");
    for (ByteBuffer log = ByteBuffer.wrap(Files.readAllBytes(path)); log.remaining() > 8; ) {
      int length = log.getInt(), checksum = log.getInt();
      if (length <= 0 || length > log.remaining()) break; // This is a torn tail.
      byte[] change = new byte[length];
      log.get(change);
      if (checksum != crc(change)) break;
      commit(change, false); // Write it again: after a failed sync it may be only in the cache.
    }
    file.setLength(file.getFilePointer()); // Otherwise records beyond a torn one could return.
    sync();
    try (FileChannel folder = FileChannel.open(path.getParent())) { folder.force(true); }
  }

  /** Logs and applies a change: a queue, an offset to cut it back to, and messages to add there. */
  private void commit(byte[] change, boolean sync) throws IOException {
    var record = ByteBuffer.allocate(8 + change.length).putInt(change.length).putInt(crc(change));
    write(record.put(change).array(), sync);
    ByteBuffer in = ByteBuffer.wrap(change);
    List<byte[]> queue = queues.get(in.getInt());
    queue.subList(in.getInt(), queue.size()).clear();
    while (in.hasRemaining()) {
      queue.add(new byte[in.getInt()]);
      in.get(queue.get(queue.size() - 1));
    }
  }

  private synchronized void write(byte[] bytes, boolean sync) throws IOException {
    if (failed) throw new IOException("stopped after a failed write or sync");
    failed = true; // It stays so if either call throws.
    file.write(bytes);
    if (sync) file.getFD().sync();
    failed = false;
  }

  private static int crc(byte[] bytes) {
    CRC32 crc = new CRC32();
    crc.update(bytes);
    return (int) crc.getValue();
  }

  @Override public synchronized long append(int queue, Message[] messages) throws IOException {
    int first = queues.get(queue).size();
    List<byte[]> batch = Arrays.stream(messages).map(Message::encode).toList();
    var change = ByteBuffer.allocate(8 + batch.stream().mapToInt(m -> 4 + m.length).sum());
    change.putInt(queue).putInt(first);
    batch.forEach(m -> change.putInt(m.length).put(m));
    commit(change.array(), syncAlways);
    return first;
  }

  @Override public synchronized void read(int queue, long from, Visitor to) throws IOException {
    if (from < bounds(queue).max()) to.visit(from, ByteBuffer.wrap(queues.get(queue).get((int) from)));
  }

  @Override public synchronized Bounds bounds(int queue) {
    return new Bounds(0, queues.get(queue).size());
  }

  @Override public synchronized void truncate(int queue, long end) throws IOException {
    commit(ByteBuffer.allocate(8).putInt(queue).putInt((int) end).array(), true);
  }

  @Override public void sync() throws IOException { write(new byte[0], true); }

  @Override public void close() throws IOException { try (file) { sync(); } }
}
