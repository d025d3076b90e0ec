"""Checks the form of what a store returns, so that a slip is not judged as lost or wrong data.

The values themselves go to the harness as they are, right or wrong.
"""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from ._store import Message, Store
from ._wire import DriverError


def append(store: Store, queue: int, messages: Sequence[Message]) -> int:
    return _offset(store.append(queue, messages), "append must return the first offset")


def start_append(store: Store, queue: int, messages: Sequence[Message]) -> Callable[[], int]:
    rule = "start_append must return a function that returns the first offset"
    wait: object = store.start_append(queue, messages)
    if not callable(wait):
        raise _malformed(rule, wait)
    return lambda: _offset(wait(), rule)


def _offset(first: object, rule: str) -> int:
    if not isinstance(first, int) or isinstance(first, bool):
        raise _malformed(rule, first)
    return first


def bounds(store: Store, queue: int) -> tuple[int, int]:
    answer: object = store.bounds(queue)
    match answer:
        case (int(low), int(end)):
            return low, end
    raise _malformed("bounds must return two offsets", answer)


def read(store: Store, queue: int, start: int) -> Iterator[tuple[int, Message]]:
    answer: object = store.read(queue, start)
    if not isinstance(answer, Iterable):
        raise _malformed("read must return or yield pairs of an offset and a Message", answer)
    for item in answer:
        match item:
            case (int(offset), Message() as message) if all(map(_is_bytes, message)):
                yield offset, message
            case _:
                raise _malformed("read must give pairs of an offset and a Message of bytes", item)


def _is_bytes(part: object) -> bool:
    return isinstance(part, bytes | bytearray | memoryview)


def _malformed(rule: str, answer: object) -> DriverError:
    return DriverError(f"the store's {rule}, not {reprlib.repr(answer)}")
