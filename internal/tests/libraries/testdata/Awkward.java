import commitlab.protocol.Config;
import commitlab.protocol.Driver;
import commitlab.protocol.Message;
import commitlab.protocol.Server;
import commitlab.protocol.Store;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Callable;

/**
 * A store that does what the protocol allows a store to do, and the example does not. It refuses
 * large messages and leaves a gap for them, and a read of what has expired fails.
 */
public final class Awkward implements Store {
  private final Path path;
  private final long limit;
  private long[] low;
  private byte[][][] queues; // A message in a gap is null.

  public static void main(String[] args) {
    String[] claims = {"atomic-batches", "gaps", "overlap", "pipelining", "truncate"};
    Server.serve(Driver.of("awkward", Awkward::new).promise("power", Map.of(), claims));
  }

  Awkward(Config config) throws Exception {
    path = Path.of(config.dir(), "queues");
    limit = config.logFileBytes() > 0 ? config.logFileBytes() : Long.MAX_VALUE;
    low = new long[config.queues().size()];
    queues = new byte[low.length][0][];
    if (Files.exists(path)) {
      try (var in = new ObjectInputStream(Files.newInputStream(path))) {
        low = (long[]) in.readObject();
        queues = (byte[][][]) in.readObject();
      }
    }
  }

  @Override
  public synchronized long append(int queue, Message[] messages) throws Exception {
    int first = queues[queue].length;
    queues[queue] = Arrays.copyOf(queues[queue], first + messages.length);
    if (Arrays.stream(messages).anyMatch(message -> message.length() > limit)) {
      throw new Exception("too large");
    }
    for (int i = 0; i < messages.length; i++) {
      queues[queue][first + i] = messages[i].encode();
    }
    return first;
  }

  @Override
  public Callable<Long> startAppend(int queue, Message[] messages) throws Exception {
    long first = append(queue, messages);
    return () -> first;
  }

  @Override
  public synchronized void read(int queue, long from, Visitor visitor) throws Exception {
    if (from < low[queue]) {
      throw new Exception("expired");
    }
    for (int offset = (int) from; offset < queues[queue].length; offset++) {
      if (queues[queue][offset] != null) {
        visitor.visit(offset, ByteBuffer.wrap(queues[queue][offset]));
      }
    }
  }

  @Override
  public synchronized Bounds bounds(int queue) {
    return new Bounds(low[queue], queues[queue].length);
  }

  @Override
  public synchronized void expire(long[] before) {
    Arrays.setAll(low, queue -> Math.max(low[queue], before[queue]));
  }

  @Override
  public synchronized void truncate(int queue, long end) {
    queues[queue] = Arrays.copyOf(queues[queue], (int) end);
  }

  @Override
  public void close() throws Exception {
    sync();
  }

  @Override
  public synchronized void sync() throws Exception { // No power is cut here, so a write will do.
    try (var out = new ObjectOutputStream(Files.newOutputStream(path))) {
      out.writeObject(low);
      out.writeObject(queues);
    }
  }
}
