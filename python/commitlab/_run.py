"""The run request, and its appending threads."""

import itertools
import math
import struct
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from time import monotonic_ns as now
from typing import BinaryIO

from . import _answers
from ._consumer import Consumer
from ._exit import exit_now
from ._maintenance import Maintenance
from ._operations import Operations
from ._store import Message, Store
from ._window import Window
from ._wire import (
    STAMP_BYTES,
    ConsumerPlan,
    DriverError,
    ProducerPlan,
    Reply,
    Request,
    Wire,
    describe,
)

_TIMING = struct.Struct("<2q")


class Run:
    """One run: a thread for each producer and consumer, and one for the maintenance."""

    def __init__(self, store: Store, queues: int, request: Request, wire: Wire) -> None:
        self._store, self._queues, self._request = store, queues, request
        self._events = wire if request.get("stream") else None
        self._tasks = Maintenance(store, queues, request, self._events)
        self._consumers: list[Consumer] = []
        self._failures: list[BaseException] = []  # The first one stops the producers.
        self._start_ns = 0

    def execute(self) -> Reply:
        with ExitStack() as files:
            producers, consumers = self._prepare_producers(files), self._prepare_consumers(files)
            self._start_ns = now()
            consuming = self._start(consumers)
            maintaining = self._start([self._tasks.work] if self._tasks.wanted else [])
            _join(self._start(producers))
            self._tasks.producers_done()
            _join(maintaining)
            if not self._request.get("lag"):
                self._attempt(self._store.quiesce)
            end_ns = now()
            for consumer in self._consumers:
                consumer.finish()
            _join(consuming)
        if self._failures:
            raise self._failures[0]
        return {"start_ns": self._start_ns, "end_ns": end_ns}

    def _prepare_producers(self, files: ExitStack) -> list[Callable[[], None]]:
        if not (plans := self._request.get("producers")):
            return []
        ops = Operations(self._request, self._queues)
        return [
            partial(self._produce, index, plan, ops, ops.round_of(plan), _timings(plan, files))
            for index, plan in enumerate(plans)
        ]

    def _prepare_consumers(self, files: ExitStack) -> list[Callable[[], None]]:
        jobs: list[Callable[[], None]] = []
        stamp = self._request.get("stamp", False)
        for plan in self._request.get("consumers", []):
            for queue in plan.get("queues", []):
                if not 0 <= queue < self._queues:
                    raise DriverError(f"there is no queue {queue} to consume")
            consumer = Consumer(self._store, plan, self._tasks, self._events, stamp)
            self._consumers.append(consumer)
            jobs.append(partial(consumer.work, _timings(plan, files)))
        return jobs

    def _start(self, jobs: list[Callable[[], None]]) -> list[threading.Thread]:
        threads = [threading.Thread(target=self._attempt, args=[job], daemon=True) for job in jobs]
        for thread in threads:
            thread.start()
        return threads

    def _attempt(self, job: Callable[[], None]) -> None:
        try:
            job()
        except SystemExit as stop:
            # In a thread, sys.exit would end only that thread, and hide that the store gave up.
            exit_now(stop.code)
        except BaseException as error:
            self._failures.append(error)

    def _produce(
        self,
        index: int,
        plan: ProducerPlan,
        ops: Operations,
        firsts: list[int],
        timings: BinaryIO | None,
    ) -> None:
        appends = self._when_due(plan, ops, firsts)
        if plan.get("in_flight", 1) <= 1:
            for queue, batch, started in appends:
                outcome: Callable[[], int] = partial(_answers.append, self._store, queue, batch)
                self._answer(index, queue, outcome, started, timings)
            return
        with closing(Window(plan["in_flight"])) as window:
            for queue, batch, started in appends:
                outcome = self._start_append(queue, batch)
                answer = partial(self._answer, index, queue, outcome, started, timings)
                window.add(partial(self._attempt, answer))

    def _when_due(
        self, plan: ProducerPlan, ops: Operations, firsts: list[int]
    ) -> Iterator[tuple[int, list[Message], int]]:
        """Yield the queue, the messages and the starting time of each append, as it falls due."""
        deadline = self._start_ns + (self._request.get("duration_ns") or math.inf)
        first_due, interval = self._start_ns + plan.get("delay_ns", 0), plan.get("interval_ns", 0)
        sent = 0
        for first in itertools.islice(itertools.cycle(firsts), plan.get("appends", 0)):
            queue, batch = ops.append_at(first)
            due = first_due + int(interval * sent)
            if due >= deadline:
                return
            started = _wait_until(due, self._request.get("spin_ns", 0))
            if started >= deadline or self._failures:
                return
            if self._request.get("stamp"):
                stamp = struct.pack("<q", due if interval else started)
                batch = [Message(stamp + body[STAMP_BYTES:], tag, key) for body, tag, key in batch]
            sent += len(batch)
            yield queue, batch, started

    def _start_append(self, queue: int, batch: list[Message]) -> Callable[[], int]:
        """Start an append. One that is refused at once is still answered in its turn."""
        try:
            return _answers.start_append(self._store, queue, batch)
        except Exception as error:
            refused: Future[int] = Future()
            refused.set_exception(error)
            return refused.result

    def _answer(
        self,
        producer: int,
        queue: int,
        outcome: Callable[[], int],
        started: int,
        timings: BinaryIO | None,
    ) -> None:
        """Wait for an append's outcome, time it, and tell everyone who waits for it."""
        ack = {"event": "ack", "producer": producer}
        try:
            ack["offset"] = outcome()
        except Exception as error:
            if self._events is None or isinstance(error, DriverError):
                raise
            ack["error"] = describe(error)
        answered = now()
        if self._events:
            self._events.send(ack)
        self._tasks.count_answer()
        for consumer in self._consumers:
            consumer.wake(queue)
        if timings:
            timings.write(_TIMING.pack(started, answered))


def _wait_until(due: int, spin_ns: int) -> int:
    """Return the time, once it is due. A sleep overshoots, so the last of the wait is spun."""
    while (clock := now()) < due:
        if due - clock > spin_ns:
            time.sleep((due - clock - spin_ns) / 1e9)
        else:
            time.sleep(0)  # A bare spin would keep the interpreter's lock from the store's threads.
    return clock


def _timings(plan: ProducerPlan | ConsumerPlan, files: ExitStack) -> BinaryIO | None:
    path = plan.get("timings")
    return files.enter_context(open(path, "wb", buffering=32 << 10)) if path else None


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        thread.join()
