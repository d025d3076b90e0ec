"""A small store: one file of checksummed records, indexed in memory."""

import itertools
import os
import struct
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HEADER = struct.Struct("<5I")  # CRC-32 of the rest, queue, lengths of body, tag and key


class Message(NamedTuple):
    body: bytes
    tag: bytes
    key: bytes


class Log:
    """An open store. It takes any bad record for a torn tail, so it claims no checksums."""

    def __init__(self, folder: str, queues: int, fsync_always: bool) -> None:
        self.file = os.fdopen(os.open(Path(folder, "log"), os.O_RDWR | os.O_CREAT, 0o644), "r+b", 0)
        self.fsync_always = fsync_always
        self.positions: list[list[int]] = [[] for _ in range(queues)]
        self.end = 0
        self.lock = threading.Lock()
        self.failure: OSError | None = None
        # Recovery writes what it keeps again: after a failed sync, a page can be
        # readable and yet never reach the disk, however often it is synced.
        while record := self.record_at(self.end):
            self.positions[HEADER.unpack_from(record)[1]].append(self.end)
            self.write(record, sync=False)
        self.file.truncate(self.end)  # or records beyond a torn one could come back
        self.write(b"", sync=True)
        directory = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(directory)  # syncing a file does not save its name
        finally:
            os.close(directory)

    def record_at(self, position: int) -> bytes | None:
        """Return the record that starts at position, if it is whole."""
        fd = self.file.fileno()
        header = os.pread(fd, HEADER.size, position).ljust(HEADER.size, b"\0")
        crc, _, *lengths = HEADER.unpack(header)
        size = HEADER.size + sum(lengths)
        if position + size > os.fstat(fd).st_size:
            return None
        record = os.pread(fd, size, position)
        return record if zlib.crc32(record[4:]) == crc else None

    def write(self, data: bytes, sync: bool) -> None:
        """Add data at the end. After one failure nothing more is acknowledged."""
        if self.failure:
            raise OSError(f"stopped after {self.failure}")
        try:
            if data and os.pwrite(self.file.fileno(), data, self.end) < len(data):
                raise OSError("a short write")
            if sync:
                os.fsync(self.file.fileno())
        except OSError as error:
            self.failure = error
            raise
        self.end += len(data)

    def append(self, queue: int, batch: list[Message]) -> int:
        payloads = [struct.pack("<4I", queue, *map(len, m)) + b"".join(m) for m in batch]
        records = [struct.pack("<I", zlib.crc32(p)) + p for p in payloads]
        with self.lock:
            offset = len(self.positions[queue])
            starts = list(itertools.accumulate(map(len, records[:-1]), initial=self.end))
            self.write(b"".join(records), self.fsync_always)
            self.positions[queue] += starts  # consumers see only what is acknowledged
            return offset

    def read(self, queue: int, start: int) -> Iterator[tuple[int, Message]]:
        for offset, position in enumerate(self.positions[queue][start:], start):
            if not (record := self.record_at(position)):
                raise OSError(f"bad checksum at offset {offset}")
            _, _, body, tag, key = HEADER.unpack_from(record)
            yield offset, Message(*struct.unpack_from(f"{body}s{tag}s{key}s", record, HEADER.size))
