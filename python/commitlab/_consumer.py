"""A run's reading threads."""

import struct
import threading
import time
import zlib
from typing import BinaryIO

from . import _answers
from ._maintenance import Maintenance
from ._store import Store
from ._wire import STAMP_BYTES, ConsumerPlan, DriverError, Wire

_POLL_SECONDS = 0.001
_TIMING = struct.Struct("<8sq")


class Consumer:
    """Follows some queues, and sleeps while nothing is appended to them."""

    def __init__(
        self, store: Store, plan: ConsumerPlan, tasks: Maintenance, events: Wire | None, stamp: bool
    ) -> None:
        self._store, self._tasks, self._events = store, tasks, events
        self._stamp_bytes = STAMP_BYTES if stamp else 0
        self._positions = dict(zip(plan.get("queues", []), plan.get("from", []), strict=True))
        # If messages become readable after their acknowledgement, nothing tells us when.
        self._polls = type(store).quiesce is not Store.quiesce
        self._news = threading.Condition()  # guards the next two
        self._unread = set(self._positions)
        self._finishing = False

    def wake(self, queue: int) -> None:
        if queue in self._positions:
            with self._news:
                self._unread.add(queue)
                self._news.notify()

    def finish(self) -> None:
        """Say that no more messages will come."""
        with self._news:
            self._finishing = True
            self._news.notify()

    def work(self, timings: BinaryIO | None) -> None:
        while True:
            with self._news:
                if not self._unread and not self._finishing:
                    self._news.wait(_POLL_SECONDS if self._polls else None)
                if self._finishing:
                    break
                queues, self._unread = list(self._positions if self._polls else self._unread), set()
            for queue in queues:
                if self._advance(queue, timings):
                    self.wake(queue)
        for queue in self._positions:
            while self._advance(queue, timings):
                pass

    def _advance(self, queue: int, timings: BinaryIO | None) -> bool:
        """Read once, and report whether that moved the position."""
        start = self._positions[queue]
        messages = _answers.read(self._store, queue, start)
        while True:
            try:
                offset, (body, _, _) = next(messages)
            except StopIteration:
                return self._positions[queue] > start or self._skip_expired(queue)
            except Exception as error:
                if isinstance(error, DriverError) or not self._skip_expired(queue):
                    raise
                return True
            self._positions[queue] = max(self._positions[queue], offset + 1)
            if timings:
                timings.write(_TIMING.pack(bytes(body[: self._stamp_bytes]), time.monotonic_ns()))
            if self._events:
                crc = zlib.crc32(body)
                self._events.send({"event": "seen", "queue": queue, "offset": offset, "crc": crc})

    def _skip_expired(self, queue: int) -> bool:
        position = self._positions[queue]
        self._positions[queue] = self._tasks.resume_at(queue, position)
        return self._positions[queue] > position
