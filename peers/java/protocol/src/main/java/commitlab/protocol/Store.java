package commitlab.protocol;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.Callable;

/**
 * An open store. Queues are numbered from 0 through all topics in order, and each queue's offsets
 * start at 0. To refuse a call, throw any exception: the harness gets its text.
 *
 * <p>{@code append}, {@code read} and {@code bounds} are called from many threads at once, on one
 * queue too. Every other call runs alone or beside reads, unless the store claims {@code overlap}:
 * then {@code sync} and {@code expire} may run beside appends as well.
 */
public interface Store {
  /**
   * A queue's extent. For an empty queue the two offsets are equal.
   *
   * @param min the lowest readable offset
   * @param max the next offset that the queue will give
   */
  record Bounds(long min, long max) {}

  /** Receives the messages of a read. */
  interface Visitor {
    /** Takes one message, and may use up its buffers. An absent tag or key is empty. */
    void visit(long offset, ByteBuffer body, ByteBuffer tag, ByteBuffer key) throws IOException;

    /** Takes one message in the form of {@link Message#encode}. */
    default void visit(long offset, ByteBuffer encoded) throws IOException {
      ByteBuffer all = encoded.slice(); // A slice is big-endian, whatever its source was.
      int tag = all.remaining() < Message.HEADER_BYTES ? -1 : all.getInt();
      int key = tag < 0 ? -1 : all.getInt();
      if (key < 0 || (long) tag + key > all.remaining()) {
        throw new IOException(all.limit() + " bytes are too few for the message that they begin");
      }
      int body = all.position() + tag + key;
      visit(
          offset,
          all.slice(body, all.limit() - body),
          all.slice(all.position(), tag),
          all.slice(all.position() + tag, key));
    }
  }

  /**
   * Stores the messages at consecutive offsets, and returns the first. Returning acknowledges them
   * under the store's promise. Their memory is reused afterwards.
   */
  long append(int queue, Message[] messages) throws Exception;

  /**
   * Begins an append, and returns what waits for its outcome. It is called only if the store claims
   * {@code pipelining}. Appends that one thread starts on a queue are stored in that order, and the
   * messages' memory is reused once this returns. Another thread waits for each in turn.
   */
  default Callable<Long> startAppend(int queue, Message[] messages) throws Exception {
    throw new IOException(getClass().getName() + " must override startAppend to claim pipelining");
  }

  /**
   * Visits messages in order, starting at {@code from}: none at the queue's end, and otherwise one
   * or as many more as is convenient. Only a store that claims {@code gaps} may skip an offset.
   */
  void read(int queue, long from, Visitor visitor) throws Exception;

  /** Returns the queue's lowest readable offset, and the next that it will give. */
  Bounds bounds(int queue) throws Exception;

  /** Makes every acknowledged or recovered message survive power loss. */
  void sync() throws Exception;

  /** Shuts down cleanly. The store counts as closed after an exception too. */
  void close() throws Exception;

  /** Returns once every acknowledged message is readable. By default they are so at once. */
  default void quiesce() throws Exception {}

  /**
   * Drops as many messages as it can below each queue's offset, and none at or above it. The default
   * drops nothing.
   */
  default void expire(long[] before) throws Exception {}

  /**
   * Makes {@code end} the queue's next offset, so that the cut survives power loss under every
   * promise. It is called only if the store claims {@code truncate}.
   */
  default void truncate(int queue, long end) throws Exception {
    throw new IOException(getClass().getName() + " must override truncate to make that claim");
  }

  /** Lets go quickly of a folder that is about to be deleted. The default closes. */
  default void abandon() throws Exception {
    close();
  }
}
