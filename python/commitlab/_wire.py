"""The protocol's JSON lines, and the descriptors that carry them."""

import json
import os
import stat
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from typing import TypedDict

VERSION = 1
STAMP_BYTES = 8
_REQUEST_FD, _REPLY_FD = 3, 4

Reply = Mapping[str, object]


class TopicPlan(TypedDict, total=False):
    name: str
    queues: int
    batch: bool


class ProducerPlan(TypedDict, total=False):
    first: int
    records: int
    appends: int
    delay_ns: int
    interval_ns: float
    in_flight: int
    timings: str


ConsumerPlan = TypedDict(
    "ConsumerPlan", {"queues": list[int], "from": list[int], "timings": str}, total=False
)


class Task(TypedDict, total=False):
    op: str
    after: int
    before: list[int]


class Retention(TypedDict, total=False):
    keep: list[int]
    pause_ns: int


class Request(TypedDict, total=False):
    """The keys of all requests. One that is absent is zero, false or empty."""

    op: str
    dir: str
    promise: str
    topics: list[TopicPlan]
    options: dict[str, str]
    log_file_bytes: int
    queue_file_entries: int
    ops: str
    data: str
    producers: list[ProducerPlan]
    consumers: list[ConsumerPlan]
    maintenance: list[Task]
    retention: Retention
    stream: bool
    stamp: bool
    lag: bool
    duration_ns: int
    spin_ns: int
    out: str
    digest: bool
    before: list[int]
    queue: int
    end: int


class DriverError(Exception):
    """A request or the form of an answer breaks the protocol. This is no refusal by the store."""


def describe(error: Exception) -> str:
    """Say what went wrong. The text is never empty, since that would read as success."""
    if isinstance(error, DriverError):
        return str(error)
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    # These usually mean a slip in the store's code, and their text alone does not say where.
    if isinstance(error, AssertionError | AttributeError | LookupError | NameError | TypeError):
        for frame in traceback.extract_tb(error.__traceback__)[-1:]:
            text += f" (at {os.path.basename(frame.filename)}:{frame.lineno})"
    return text


class Wire:
    """The connection to the harness."""

    def __init__(self) -> None:
        for fd in _REQUEST_FD, _REPLY_FD:
            if not _is_pipe(fd):
                sys.exit(
                    f"This is a commitlab driver, and descriptor {fd} is not a pipe. "
                    "Have crashtest or bench start it:\n"
                    f"    crashtest check-driver 'exec:python3 {sys.argv[0]}'"
                )
            # A server that inherited the pipes would keep them open after the driver's death.
            os.set_inheritable(fd, False)
        self._sending = threading.Lock()

    def lines(self) -> Iterator[bytes]:
        with open(_REQUEST_FD, "rb", closefd=False) as requests:
            yield from requests

    def send(self, message: Reply) -> None:
        """Write one line, whole and unbuffered, from any thread."""
        line = json.dumps(message).encode() + b"\n"
        with self._sending:
            while line:
                line = line[os.write(_REPLY_FD, line) :]


def _is_pipe(fd: int) -> bool:
    try:
        mode = os.fstat(fd).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
