package commitlab.protocol;

/** The monotonic clock, in nanoseconds since the driver started. */
final class Clock {
  private static final long EPOCH = System.nanoTime();

  private Clock() {}

  static long now() {
    return System.nanoTime() - EPOCH;
  }
}
