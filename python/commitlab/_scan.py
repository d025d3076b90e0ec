"""The scan request."""

import struct
import zlib
from collections.abc import Iterator

from . import _answers
from ._store import Message, Store
from ._wire import STAMP_BYTES, DriverError, Reply, Request, describe

_HEADER = struct.Struct("<Iq3I")


def scan(store: Store, queues: int, request: Request) -> Reply:
    reports: list[dict[str, object]] = [{} for _ in range(queues)]
    skipped = STAMP_BYTES if request.get("stamp") else 0
    with open(request.get("out", ""), "wb") as out:
        for queue, report in enumerate(reports):
            for offset, (body, tag, key) in _messages(store, queue, report):
                if request.get("digest"):
                    body = zlib.crc32(body[skipped:]).to_bytes(4, "little")
                header = _HEADER.pack(queue, offset, len(body), len(tag), len(key))
                out.write(b"".join((header, body, tag, key)))
    return {"queues": reports}


def _messages(store: Store, queue: int, report: dict[str, object]) -> Iterator[tuple[int, Message]]:
    """Yield a queue's messages, and put its bounds and any error of the store's in the report."""
    try:
        position, end = _answers.bounds(store, queue)
        report.update(min=position, max=end)
        while (start := position) < end:
            for offset, message in _answers.read(store, queue, start):
                yield offset, message
                position = max(position, offset + 1)
            if position == start:
                return
    except DriverError:
        raise
    except Exception as error:
        report["error"] = describe(error)
