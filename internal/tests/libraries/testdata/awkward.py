"""A store that does all that the protocol allows a store to do, and the example does not.

Its messages become readable late, it refuses large ones and leaves a gap for them, and a read
of what has expired fails.
"""

import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from commitlab import Config, Message, Store, serve

LAG_SECONDS = 0.002


class Awkward(Store):
    def __init__(self, config: Config) -> None:
        self.path, self.limit = config.dir / "queues", config.log_file_bytes or 1 << 30
        self.lock = threading.Lock()
        self.low = [0] * config.queues
        # Each offset has the time from which it is readable and its message, or None in a gap.
        self.queues: list[list[tuple[float, bytes] | None]] = [[] for _ in self.low]
        if self.path.exists():
            self.low, self.queues = pickle.loads(self.path.read_bytes())

    def append(self, queue: int, messages: Sequence[Message]) -> int:
        with self.lock:
            entries = self.queues[queue]
            if any(len(message.body) > self.limit for message in messages):
                entries += [None] * len(messages)
                raise ValueError("too large")
            entries += [(time.monotonic() + LAG_SECONDS, m.encode()) for m in messages]
            return len(entries) - len(messages)

    def start_append(self, queue: int, messages: Sequence[Message]) -> Callable[[], int]:
        first = self.append(queue, messages)
        return lambda: first

    def read(self, queue: int, start: int) -> Iterator[tuple[int, Message]]:
        if start < self.low[queue]:
            raise ValueError("expired")
        for offset, entry in enumerate(self.queues[queue][start:], start):
            if entry:
                if entry[0] > time.monotonic():
                    return
                yield offset, Message.decode(entry[1])

    def bounds(self, queue: int) -> tuple[int, int]:
        return self.low[queue], len(self.queues[queue])

    def quiesce(self) -> None:
        time.sleep(LAG_SECONDS)

    def expire(self, before: Sequence[int]) -> None:
        self.low = [max(pair) for pair in zip(self.low, before, strict=True)]

    def truncate(self, queue: int, end: int) -> None:
        del self.queues[queue][end:]

    def sync(self) -> None:
        with self.lock:  # No power is cut here, so a write will do.
            self.path.write_bytes(pickle.dumps((self.low, self.queues)))

    def close(self) -> None:
        self.sync()


serve(Awkward, claims=["atomic-batches", "gaps", "overlap", "pipelining", "truncate"])
