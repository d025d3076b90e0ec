"""The contract that a store meets."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

Promise = Literal["power", "kill", "none"]
"""What an acknowledgement survives: power loss, the process's death, or nothing until a sync."""

Claim = Literal[
    "durable-recovery",
    "seen-stays",
    "body-checksums",
    "full-checksums",
    "no-power-safety",
    "rocketmq-format",
    "write-only",
    "overlap",
    "truncate",
    "atomic-batches",
    "gaps",
    "pipelining",
]
"""Holds a store to more than its promise, or to less. docs/driver-protocol.md explains each."""

_LENGTHS = struct.Struct("<2I")


class Message(NamedTuple):
    """What a queue holds at one offset. The tag and key are UTF-8, and empty when absent."""

    body: bytes
    tag: bytes = b""
    key: bytes = b""

    def encode(self) -> bytes:
        """Join the three parts, for a store that holds only bytes. This adds no checksum."""
        return _LENGTHS.pack(len(self.tag), len(self.key)) + self.tag + self.key + self.body

    @classmethod
    def decode(cls, data: bytes) -> "Message":
        """Undo encode. Raise ValueError if the data is too short for the lengths in it."""
        header, parts = bytes(data[: _LENGTHS.size]), bytes(data[_LENGTHS.size :])
        if len(header) < _LENGTHS.size or len(parts) < sum(_LENGTHS.unpack(header)):
            raise ValueError(f"{len(data)} bytes are too few for the message that they begin")
        tag, key = _LENGTHS.unpack(header)
        return cls(parts[tag + key :], parts[:tag], parts[tag : tag + key])


class Topic(NamedTuple):
    """A named group of queues. `batch` asks for a batch index, where a store has such a thing."""

    name: str
    queues: int
    batch: bool = False


@dataclass(frozen=True, kw_only=True)
class Config:
    """How to open a store."""

    dir: Path
    """The folder for all the store's files. It may have been moved since it was written."""
    promise: Promise
    topics: Sequence[Topic]
    """The same at every open of a folder."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The promise's settings as given to serve, with the user's --opt values applied."""
    log_file_bytes: int = 0
    """Asks for data files this small, so that they roll often. Zero means the store's default."""
    queue_file_entries: int = 0
    """Asks the same of index files."""

    @property
    def queues(self) -> int:
        """How many queues there are. They are numbered from 0 through all topics in order."""
        return sum(topic.queues for topic in self.topics)


class Store(ABC):
    """An open store. Its constructor takes a Config, and recovers what a crash left.

    append, read and bounds are called from many threads at once, on one queue too. No other call
    overlaps with any, unless the store claims "overlap": then sync and expire may run beside
    those three. To refuse a call, raise an exception. The harness gets its text.
    """

    @abstractmethod
    def append(self, queue: int, messages: Sequence[Message]) -> int:
        """Store the messages at consecutive offsets, which start at 0, and return the first.

        Returning acknowledges them under the store's promise.
        """

    @abstractmethod
    def read(self, queue: int, start: int) -> Iterable[tuple[int, Message]]:
        """Return or yield messages with their offsets, in order from `start`.

        Give none at the queue's end, and otherwise one or as many more as is convenient. Only a
        store that claims "gaps" may skip an offset.
        """

    @abstractmethod
    def bounds(self, queue: int) -> tuple[int, int]:
        """Return the lowest readable offset, and the next that append will give."""

    @abstractmethod
    def sync(self) -> None:
        """Make every acknowledged or recovered message survive power loss."""

    @abstractmethod
    def close(self) -> None:
        """Shut down cleanly. The store counts as closed after an exception too."""

    def expire(self, before: Sequence[int]) -> None:  # noqa: B027
        """Drop what can be dropped below before[queue] in each queue. The default drops nothing."""

    def truncate(self, queue: int, end: int) -> None:
        """Make `end` the queue's next offset, so that the cut survives power loss.

        It is called only if the store claims "truncate".
        """
        raise NotImplementedError(f"{type(self).__name__} has no truncate")

    def start_append(self, queue: int, messages: Sequence[Message]) -> Callable[[], int]:
        """Begin an append, and return a function that waits for its first offset.

        It is called only if the store claims "pipelining". Appends that one thread starts on a
        queue must be stored in that order. Another thread waits for each in turn.
        """
        raise NotImplementedError(f"{type(self).__name__} has no start_append")

    def quiesce(self) -> None:  # noqa: B027
        """Wait until every acknowledged message is readable.

        Override this only if messages become readable some time after append returns. Consumers
        then poll every millisecond, where otherwise each acknowledgement wakes them.
        """

    def abandon(self) -> None:
        """Let go quickly of a folder that is about to be deleted. The default closes."""
        self.close()
