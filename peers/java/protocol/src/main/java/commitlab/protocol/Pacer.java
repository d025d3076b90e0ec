package commitlab.protocol;

import java.util.concurrent.locks.LockSupport;

/** Holds one producer back until its next append is due. */
final class Pacer {
  // The kernel may leave a woken thread queued behind a spinning one for milliseconds.
  private static final long YIELD_EVERY_NS = 100_000;
  private static final long YIELD_TAKES_NS = 2_000;

  private final long spinNs;
  private long yieldedAt;

  Pacer(long spinNs) {
    this.spinNs = spinNs;
  }

  /** Returns the time, once it is due. A sleep overshoots, so the last of the wait is spun. */
  long waitUntil(long due) {
    long time = Clock.now();
    for (; time < due; time = Clock.now()) {
      if (due - time > spinNs) {
        LockSupport.parkNanos(due - time - spinNs);
      } else if (time - yieldedAt > YIELD_EVERY_NS && due - time > YIELD_TAKES_NS) {
        yieldedAt = time;
        Thread.yield();
      } else {
        Thread.onSpinWait();
      }
    }
    return time;
  }
}
