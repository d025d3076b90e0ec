package commitlab.protocol;

import java.io.IOException;
import java.util.List;

/** The thread that syncs and expires beside a run's appends, under the claim {@code overlap}. */
final class Maintenance implements Run.Job {
  private final Run run;
  private final List<Wire.Task> tasks;
  private final Object expiring = new Object();
  private long answered; // guarded by this, as is producing
  private boolean producing = true;

  Maintenance(Run run) throws IOException {
    this.run = run;
    tasks = run.request.maintenance();
    for (Wire.Task task : tasks) {
      if ("expire".equals(task.op())) {
        run.session.requireOneForEachQueue(task.before());
      } else if (!"sync".equals(task.op())) {
        throw new IOException("the task \"" + task.op() + "\" is neither sync nor expire");
      }
    }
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
    producing = false;
    notifyAll();
  }

  private synchronized void awaitAnswers(long count) throws InterruptedException {
    while (producing && answered < count) {
      wait();
    }
  }

  @Override
  public void work(Timings none) throws Exception {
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
    for (Wire.Task task : tasks) {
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
