"""A run's ops and data files."""

import struct
from pathlib import Path

from ._store import Message
from ._wire import STAMP_BYTES, DriverError, ProducerPlan, Request

_RECORD = struct.Struct("<8I")


class Operations:
    """The two files, checked before the run so that no bad record reaches the store."""

    def __init__(self, request: Request, queues: int) -> None:
        self._path = request.get("ops", "")
        ops = Path(self._path).read_bytes()
        self._data = Path(request.get("data", "")).read_bytes()
        if len(ops) % _RECORD.size:
            raise DriverError(f"{self._path}: {len(ops)} bytes are not whole records")
        self._records: list[tuple[int, ...]] = list(_RECORD.iter_unpack(ops))
        for index, record in enumerate(self._records):
            queue, _, body, body_size, tag, tag_size, key, key_size = record
            if queue >= queues:
                raise self._fault(index, f"there is no queue {queue}")
            if max(body + body_size, tag + tag_size, key + key_size) > len(self._data):
                raise self._fault(index, "it reaches beyond the data file")
            if request.get("stamp") and body_size < STAMP_BYTES:
                raise self._fault(index, "its body has no room for a stamp")

    def round_of(self, plan: ProducerPlan) -> list[int]:
        """Return the first record of each append in one round of a producer's."""
        index, records = plan.get("first", 0), plan.get("records", 0)
        end = index + records
        if not 0 <= index <= end <= len(self._records) or (plan.get("appends") and not records):
            raise self._fault(index, f"a producer cannot take {records} records from here")
        firsts = []
        while index < end:
            count = self._records[index][1]
            if not 0 < count <= end - index:
                raise self._fault(index, f"a count of {count} does not fit its producer")
            firsts.append(index)
            index += count
        return firsts

    def append_at(self, index: int) -> tuple[int, list[Message]]:
        """Return an append's queue and messages. Records share bytes, so they are copied late."""
        queue, count = self._records[index][:2]
        return queue, [
            Message(*(self._data[record[i] : record[i] + record[i + 1]] for i in (2, 4, 6)))
            for record in self._records[index : index + count]
        ]

    def _fault(self, index: int, cause: str) -> DriverError:
        return DriverError(f"{self._path}: record {index}: {cause}")
