package commitlab.protocol;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;

/** One {@code run} request, and what its threads share. */
final class Run {
  /** One thread's work. */
  interface Job {
    void work(Timings timings) throws Exception;
  }

  final Server.Session session;
  final Wire.Run request;
  final Wire wire;
  final Maintenance maintenance;
  long startNs; // set before any job starts

  private final AtomicReference<Throwable> firstFailure = new AtomicReference<>();

  Run(Server.Session session, Wire.Run request, Wire wire) throws IOException {
    this.session = session;
    this.request = request;
    this.wire = wire;
    maintenance = new Maintenance(this);
  }

  /** Tells those who wait for it that an append has been answered, and its event written. */
  void answered(int queue) {
    maintenance.countAnswer();
    if (session.readableAtOnce()) {
      session.arrivals().accept(queue);
    }
  }

  void fail(Throwable failure) {
    firstFailure.compareAndSet(null, failure);
  }

  boolean failed() {
    return firstFailure.get() != null;
  }

  Wire.Ran on(Workers workers) throws IOException, InterruptedException {
    List<Producer> producers = new ArrayList<>();
    if (!request.producers().isEmpty()) {
      Operations operations = new Operations(request, session.queues());
      for (Wire.Producer plan : request.producers()) {
        producers.add(new Producer(this, producers.size(), operations.appendsOf(plan)));
      }
    }
    List<Consumer> consumers = new ArrayList<>();
    for (Wire.Consumer plan : request.consumers()) {
      consumers.add(new Consumer(this, plan));
    }
    List<Timings> timings = new ArrayList<>();
    try {
      for (Wire.Producer plan : request.producers()) {
        timings.add(new Timings(plan.timings()));
      }
      for (Wire.Consumer plan : request.consumers()) {
        timings.add(new Timings(plan.timings()));
      }
      if (maintenance.wanted()) {
        timings.add(new Timings(null));
      }
      session.arrivals().subscribe(session.queues(), consumers);
      return race(producers, consumers, workers.first(timings.size()), timings);
    } finally {
      session.arrivals().unsubscribe();
      for (Timings file : timings) {
        file.close();
      }
    }
  }

  private Wire.Ran race(
      List<Producer> producers, List<Consumer> consumers, List<Executor> threads, List<Timings> files)
      throws IOException, InterruptedException {
    int first = producers.size();
    int end = first + consumers.size();
    List<Job> maintainers = maintenance.wanted() ? List.of(maintenance) : List.of();
    startNs = Clock.now();
    CountDownLatch consuming = start(consumers, threads.listIterator(first), files.listIterator(first));
    CountDownLatch maintaining = start(maintainers, threads.listIterator(end), files.listIterator(end));
    start(producers, threads.iterator(), files.iterator()).await();
    maintenance.producersDone();
    maintaining.await();
    try {
      session.store().quiesce();
    } catch (Exception failure) {
      fail(failure);
    }
    long endNs = Clock.now();
    consumers.forEach(Consumer::finish);
    consuming.await();
    if (failed()) {
      throw new IOException(Failures.describe(firstFailure.get()));
    }
    return new Wire.Ran(startNs, endNs);
  }

  private CountDownLatch start(List<? extends Job> jobs, Iterator<Executor> thread, Iterator<Timings> file) {
    CountDownLatch running = new CountDownLatch(jobs.size());
    for (Job job : jobs) {
      Timings timings = file.next();
      thread.next().execute(() -> work(job, timings, running));
    }
    return running;
  }

  private void work(Job job, Timings timings, CountDownLatch running) {
    try {
      job.work(timings);
    } catch (Exception | Error failure) {
      fail(failure);
    } finally {
      running.countDown();
    }
  }
}
