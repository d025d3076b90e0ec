package commitlab.protocol;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.concurrent.Callable;

/** One appending thread. */
final class Producer implements Run.Job {
  private final Run run;
  private final int index;
  private final Operations.Append[] round;
  private ByteBuffer stampedBodies = ByteBuffer.allocate(0);
  private Message[] stampedBatch = new Message[0];

  Producer(Run run, int index, Operations.Append[] round) {
    this.run = run;
    this.index = index;
    this.round = round;
  }

  @Override
  public void work(Timings timings) throws IOException, InterruptedException {
    Wire.Producer plan = run.request.producers().get(index);
    Window window = plan.inFlight() > 1 ? new Window(run, this, plan.inFlight(), timings) : null;
    try {
      produce(plan, window, timings);
    } finally {
      if (window != null) {
        window.drain();
      }
    }
  }

  private void produce(Wire.Producer plan, Window window, Timings timings)
      throws IOException, InterruptedException {
    long durationNs = run.request.durationNs();
    long deadline = durationNs > 0 ? run.startNs + durationNs : Long.MAX_VALUE;
    Pacer pacer = new Pacer(run.request.spinNs());
    long sent = 0;
    int next = 0;
    long clock = Clock.now(); // one reading ends an append and starts the next
    for (long left = plan.appends(); left > 0; left--) {
      long due = run.startNs + plan.delayNs() + (long) (plan.intervalNs() * sent);
      if (due >= deadline || clock >= deadline || run.failed()) {
        return;
      }
      long started = clock < due ? pacer.waitUntil(due) : clock;
      Operations.Append append = round[next];
      long stamp = plan.intervalNs() == 0 ? started : due;
      Message[] batch = run.request.stamp() ? stamped(append.messages(), stamp) : append.messages();
      if (window != null) {
        window.send(append.queue(), batch, started);
        clock = Clock.now();
      } else {
        clock = await(append.queue(), () -> run.session.store().append(append.queue(), batch));
        if (timings.add(started, clock)) {
          clock = Clock.now(); // the file's write is not the store's time
        }
      }
      sent += append.messages().length;
      next = next + 1 == round.length ? 0 : next + 1;
    }
  }

  /** Waits for an append's outcome, tells all who wait for it, and returns when it came. */
  long await(int queue, Callable<Long> outcome) throws IOException {
    long offset;
    try {
      offset = outcome.call();
    } catch (Exception refusal) {
      if (!run.request.stream()) {
        throw new IOException("append to queue " + queue, refusal);
      }
      run.wire.send(new Wire.Ack("ack", index, null, Failures.describe(refusal)));
      run.answered(queue);
      return Clock.now();
    }
    long answered = Clock.now();
    if (run.request.stream()) {
      run.wire.send(new Wire.Ack("ack", index, offset, null));
    }
    run.answered(queue);
    return answered;
  }

  private Message[] stamped(Message[] batch, long due) {
    int bytes = 0;
    for (Message message : batch) {
      bytes += message.length();
    }
    if (stampedBodies.capacity() < bytes) {
      stampedBodies = ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }
    if (stampedBatch.length != batch.length) {
      stampedBatch = new Message[batch.length];
    }
    for (int i = 0, at = 0; i < batch.length; at += batch[i++].length()) {
      Message m = batch[i];
      stampedBodies.put(at, m.data(), m.start(), m.length()).putLong(at, due);
      stampedBatch[i] = new Message(stampedBodies.array(), at, m.length(), m.tag(), m.key());
    }
    return stampedBatch;
  }
}
