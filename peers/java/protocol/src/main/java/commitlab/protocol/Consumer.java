package commitlab.protocol;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.zip.CRC32;

/** One reading thread. It sleeps until the store announces a message on one of its queues. */
final class Consumer implements Run.Job {
  final List<Cursor> cursors = new ArrayList<>();

  private final Run run;
  private final BlockingQueue<Cursor> ready;
  private final Cursor finished = new Cursor(-1, 0);
  private final CRC32 crc = new CRC32();
  private Timings timings;

  Consumer(Run run, Wire.Consumer plan) throws IOException {
    this.run = run;
    if (plan.from().length != plan.queues().length) {
      throw new IOException(
          "a consumer has " + plan.from().length + " offsets for " + plan.queues().length + " queues");
    }
    ready = new ArrayBlockingQueue<>(plan.queues().length + 1);
    for (int queue : plan.queues()) {
      if (queue < 0 || queue >= run.session.queues()) {
        throw new IOException("there is no queue " + queue + " to consume");
      }
      cursors.add(new Cursor(queue, plan.from()[cursors.size()]));
    }
  }

  /** Says that no more messages will come. */
  void finish() {
    ready.add(finished);
  }

  @Override
  public void work(Timings file) throws IOException, InterruptedException {
    timings = file;
    cursors.forEach(Cursor::wake);
    for (Cursor cursor = ready.take(); cursor != finished; cursor = ready.take()) {
      cursor.waiting.set(false); // before the read, so that no arrival is missed
      if (cursor.advance()) {
        cursor.wake();
      }
    }
    for (Cursor cursor : cursors) {
      boolean more = true;
      while (more) {
        more = cursor.advance();
      }
    }
  }

  /** The consumer's place in one queue. */
  final class Cursor implements Store.Visitor {
    final int queue;

    private final AtomicBoolean waiting = new AtomicBoolean(); // whether it is in ready
    private long next;

    private Cursor(int queue, long next) {
      this.queue = queue;
      this.next = next;
    }

    /** Has the queue read soon. Any thread may call it. */
    void wake() {
      if (!waiting.get() && waiting.compareAndSet(false, true)) {
        ready.add(this);
      }
    }

    private boolean advance() throws IOException {
      long from = next;
      try {
        run.session.store().read(queue, from, this);
      } catch (Exception failure) {
        if (!skipExpired()) {
          throw new IOException("consuming queue " + queue, failure);
        }
      }
      return next > from || skipExpired();
    }

    private boolean skipExpired() {
      long from = next;
      next = run.maintenance.resumeAt(queue, from);
      return next > from;
    }

    @Override
    public void visit(long offset, ByteBuffer body, ByteBuffer tag, ByteBuffer key)
        throws IOException {
      next = Math.max(next, offset + 1);
      boolean stamped = run.request.stamp() && body.remaining() >= Wire.STAMP_BYTES;
      timings.add(stamped ? Long.reverseBytes(body.getLong(body.position())) : 0, Clock.now());
      if (run.request.stream()) {
        crc.reset();
        crc.update(body);
        run.wire.send(new Wire.Seen("seen", queue, offset, crc.getValue()));
      }
    }
  }
}
