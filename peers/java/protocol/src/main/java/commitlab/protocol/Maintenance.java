package commitlab.protocol;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** The thread that syncs and expires beside a run's appends, under the claim {@code overlap}. */
final class Maintenance implements Run.Job {
  private final Run run;
  private final List<Wire.Task> tasks;
  private final Object expiring = new Object();
  private final CountDownLatch producing = new CountDownLatch(1);
  private long answered; // guarded by this
  private volatile List<Wire.Task> planned; // the tasks, or else retention's latest expiry

  Maintenance(Run run) throws IOException {
    this.run = run;
    tasks = run.request.maintenance();
    planned = tasks;
    if (run.request.retention() != null) {
      run.session.requireOneForEachQueue(run.request.retention().keep());
    }
    for (Wire.Task task : tasks) {
      if ("expire".equals(task.op())) {
        run.session.requireOneForEachQueue(task.before());
      } else if (!"sync".equals(task.op())) {
        throw new IOException("the task \"" + task.op() + "\" is neither sync nor expire");
      }
    }
  }

  boolean wanted() {
    return !tasks.isEmpty() || run.request.retention() != null;
  }

  void countAnswer() {
    if (!tasks.isEmpty()) {
      synchronized (this) {
        answered++;
        notifyAll();
      }
    }
  }

  synchronized void producersDone() {
    producing.countDown();
    notifyAll();
  }

  private synchronized void awaitAnswers(long count) throws InterruptedException {
    while (producing.getCount() > 0 && answered < count) {
      wait();
    }
  }

  @Override
  public void work(Timings none) throws Exception {
    if (run.request.retention() != null) {
      retain(run.request.retention());
    }
    for (int index = 0; index < tasks.size(); index++) {
      awaitAnswers(tasks.get(index).after());
      if (!run.request.stream()) {
        perform(tasks.get(index));
        continue;
      }
      run.wire.send(new Wire.TaskEvent("begin", index, null));
      String error = null;
      try {
        perform(tasks.get(index));
      } catch (Exception failure) {
        error = Failures.describe(failure);
      }
      run.wire.send(new Wire.TaskEvent("end", index, error));
    }
  }

  /** Expires all but the newest messages, at once and then after each pause. */
  private void retain(Wire.Retention retention) throws Exception {
    do {
      long[] before = new long[retention.keep().length];
      for (int queue = 0; queue < before.length; queue++) {
        before[queue] = Math.max(run.session.store().bounds(queue).max() - retention.keep()[queue], 0);
      }
      Wire.Task expiry = new Wire.Task("expire", 0, before);
      planned = List.of(expiry);
      perform(expiry);
    } while (!producing.await(retention.pauseNs(), TimeUnit.NANOSECONDS));
  }

  private void perform(Wire.Task task) throws Exception {
    if (task.op().equals("sync")) {
      run.session.store().sync();
    } else {
      synchronized (expiring) {
        run.session.store().expire(task.before().clone());
      }
    }
  }

  /** Returns where a consumer goes on that got nothing at an offset: higher, if that has expired. */
  long resumeAt(int queue, long offset) {
    for (Wire.Task task : planned) {
      if (task.op().equals("expire") && offset < task.before()[queue]) {
        synchronized (expiring) { // A store may remove messages first, and move its bounds afterwards.
          try {
            return Math.max(offset, run.session.store().bounds(queue).min());
          } catch (Exception unknown) {
            return offset; // Nothing excuses the read, so its own outcome stands.
          }
        }
      }
    }
    return offset;
  }
}
