package commitlab.protocol;

import java.io.BufferedOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;

/** One {@code scan} request. */
final class Scan implements Store.Visitor {
  private static final int HEADER_BYTES = 24;

  private final Wire.Scan request;
  private final OutputStream out;
  private final CRC32 crc = new CRC32();
  private ByteBuffer encoded = ByteBuffer.allocate(0);
  private IOException outputFailure; // fails the request, where the store's fail only a queue
  private int queue;
  private long next;

  private Scan(Wire.Scan request, OutputStream out) {
    this.request = request;
    this.out = out;
  }

  static Wire.Scanned of(Server.Session session, Wire.Scan request) throws IOException {
    try (OutputStream out = new BufferedOutputStream(new FileOutputStream(request.out()), 32 << 10)) {
      Scan scan = new Scan(request, out);
      List<Wire.Queue> found = new ArrayList<>();
      for (; scan.queue < session.queues(); scan.queue++) {
        found.add(scan.readQueue(session.store()));
        if (scan.outputFailure != null) {
          throw new IOException(request.out(), scan.outputFailure);
        }
      }
      return new Wire.Scanned(found);
    }
  }

  private Wire.Queue readQueue(Store store) {
    Store.Bounds bounds = new Store.Bounds(0, 0);
    try {
      bounds = store.bounds(queue);
      next = bounds.min();
      for (long from = Long.MIN_VALUE; from < next && next < bounds.max(); ) {
        from = next;
        store.read(queue, from, this);
      }
      return new Wire.Queue(bounds.min(), bounds.max(), null);
    } catch (Exception failure) {
      return new Wire.Queue(bounds.min(), bounds.max(), Failures.describe(failure));
    }
  }

  @Override
  public void visit(long offset, ByteBuffer body, ByteBuffer tag, ByteBuffer key)
      throws IOException {
    next = Math.max(next, offset + 1);
    int bodyBytes = request.digest() ? Integer.BYTES : body.remaining();
    int size = HEADER_BYTES + bodyBytes + tag.remaining() + key.remaining();
    if (encoded.capacity() < size) {
      encoded = ByteBuffer.allocate(2 * size).order(ByteOrder.LITTLE_ENDIAN);
    }
    encoded.clear().putInt(queue).putLong(offset);
    encoded.putInt(bodyBytes).putInt(tag.remaining()).putInt(key.remaining());
    if (request.digest()) {
      encoded.putInt(digest(body));
    } else {
      encoded.put(body);
    }
    try {
      out.write(encoded.put(tag).put(key).array(), 0, size);
    } catch (IOException failure) {
      outputFailure = failure;
      throw failure;
    }
  }

  private int digest(ByteBuffer body) {
    if (request.stamp()) {
      body.position(body.position() + Math.min(Wire.STAMP_BYTES, body.remaining()));
    }
    crc.reset();
    crc.update(body);
    return (int) crc.getValue();
  }
}
