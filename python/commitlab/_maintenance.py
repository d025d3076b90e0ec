"""The syncs and expiries that go on beside a run's appends, under the claim "overlap"."""

import threading

from . import _answers
from ._store import Store
from ._wire import DriverError, Request, Retention, Task, Wire, describe


def offsets_of(request: Request | Task, queues: int) -> list[int]:
    """Return an expiry's offsets."""
    before = request.get("before", [])
    if len(before) != queues:
        raise DriverError(f"expire has {len(before)} offsets for {queues} queues")
    return before


class Maintenance:
    """One run's tasks, and what ties their thread to the producers and consumers."""

    def __init__(self, store: Store, queues: int, request: Request, events: Wire | None) -> None:
        tasks = request.get("maintenance", [])
        self._retention = request.get("retention")
        self.wanted = bool(tasks) or self._retention is not None
        if self._retention is not None and len(self._retention.get("keep", [])) != queues:
            raise DriverError(f"retention must have a count for each of the {queues} queues")
        for task in tasks:
            if task.get("op") not in ("sync", "expire"):
                raise DriverError(f"the task {task.get('op')!r} is neither sync nor expire")
        self._expiries = [offsets_of(task, queues) for task in tasks if task["op"] == "expire"]
        self._store, self._tasks, self._events = store, tasks, events
        self._expiring = threading.Lock()
        self._progress = threading.Condition()  # guards the next two
        self._answered = 0
        self._producing = True

    def count_answer(self) -> None:
        if self._tasks:
            with self._progress:
                self._answered += 1
                self._progress.notify()

    def producers_done(self) -> None:
        with self._progress:
            self._producing = False
            self._progress.notify()

    def work(self) -> None:
        if self._retention is not None:
            self._retain(self._retention)
        for index, task in enumerate(self._tasks):
            with self._progress:
                while self._producing and self._answered < task.get("after", 0):
                    self._progress.wait()
            if self._events is None:
                self._perform(task)
                continue
            self._events.send({"event": "begin", "task": index})
            end = {"event": "end", "task": index}
            try:
                self._perform(task)
            except Exception as error:
                end["error"] = describe(error)
            self._events.send(end)

    def _retain(self, retention: Retention) -> None:
        """Expire all but the newest messages, at once and then after each pause."""
        while True:
            before = [
                max(_answers.bounds(self._store, queue)[1] - keep, 0)
                for queue, keep in enumerate(retention["keep"])
            ]
            self._expiries = [before]
            self._perform({"op": "expire", "before": list(before)})
            pause = retention.get("pause_ns", 0) / 1e9
            with self._progress:
                if self._progress.wait_for(lambda: not self._producing, pause):
                    return

    def _perform(self, task: Task) -> None:
        if task["op"] == "sync":
            self._store.sync()
        else:
            with self._expiring:
                self._store.expire(task["before"])

    def resume_at(self, queue: int, offset: int) -> int:
        """Return where a consumer goes on that got nothing at offset: higher if it has expired."""
        if not any(offset < before[queue] for before in self._expiries):
            return offset
        with self._expiring:  # A store may remove messages first, and move its bounds afterwards.
            try:
                return max(offset, _answers.bounds(self._store, queue)[0])
            except DriverError:
                raise
            except Exception:
                return offset  # Nothing excuses the read, so its own outcome stands.
