package commitlab.protocol;

import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/**
 * The appends that one producer has in flight. A thread of its own waits for their answers, so that
 * each is timed when it comes, whatever the producer is doing.
 */
final class Window {
  private final Run run;
  private final Producer producer;
  private final Timings timings;
  private final Semaphore slots;
  private final ExecutorService waiter = Executors.newSingleThreadExecutor();

  Window(Run run, Producer producer, int size, Timings timings) {
    this.run = run;
    this.producer = producer;
    this.timings = timings;
    // The slot is taken ahead of each append, so that waiting for one is not part of its service time.
    slots = new Semaphore(size - 1);
  }

  /** Starts an append, and returns once there is room for the next. */
  void send(int queue, Message[] batch, long startedNs) throws InterruptedException {
    Callable<Long> outcome = start(queue, batch);
    waiter.execute(
        () -> {
          try {
            timings.add(startedNs, producer.await(queue, outcome));
          } catch (Exception | Error failure) {
            run.fail(failure);
          } finally {
            slots.release();
          }
        });
    slots.acquire();
  }

  // An append that is refused at once still has to be answered in its turn.
  private Callable<Long> start(int queue, Message[] batch) {
    try {
      return run.session.store().startAppend(queue, batch);
    } catch (Exception refusal) {
      return () -> {
        throw refusal;
      };
    }
  }

  /** Waits for the answers that are still to come. */
  void drain() throws InterruptedException {
    waiter.shutdown();
    waiter.awaitTermination(Long.MAX_VALUE, TimeUnit.NANOSECONDS);
  }
}
