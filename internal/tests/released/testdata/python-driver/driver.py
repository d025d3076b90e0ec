#!/usr/bin/env python3
"""A driver for the store in pylog.py. docs/driver-protocol.md describes what it speaks."""

import itertools
import json
import os
import struct
import threading
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pylog import Log, Message

Json = dict[str, Any]
PROMISES = {"power": {"fsync": "always"}, "kill": {"fsync": "never"}}
now = time.monotonic_ns
replying = threading.Lock()


def send(line: Json) -> None:
    with replying, open(4, "w", closefd=False) as replies:
        print(json.dumps(line), file=replies)


class Run:
    """One run request: a thread for each producer and consumer."""

    def __init__(self, log: Log, request: Json) -> None:
        self.log, self.request = log, request
        ops, self.data = (Path(request.get(k, os.devnull)).read_bytes() for k in ("ops", "data"))
        self.ops = list(struct.iter_unpack("<8I", ops))
        self.ended = threading.Event()
        self.start = now()

    def execute(self) -> Json:
        producers, consumers = (self.request.get(k, []) for k in ("producers", "consumers"))
        with ThreadPoolExecutor(1 + len(producers) + len(consumers)) as pool:
            consuming = pool.map(self.consume, consumers)
            try:
                list(pool.map(self.produce, itertools.count(), producers))
                end = now()
            finally:
                self.ended.set()
            list(consuming)
        return {"start_ns": self.start, "end_ns": end}

    def batches(self, first: int, records: int) -> Iterator[tuple[int, list[Message]]]:
        at = 0
        while True:
            queue, count = self.ops[first + at][:2]
            ops = self.ops[first + at : first + at + count]
            parts = ([self.data[op[i] : op[i] + op[i + 1]] for i in (2, 4, 6)] for op in ops)
            yield queue, [Message(*part) for part in parts]
            at = (at + count) % records

    def produce(self, index: int, producer: Json) -> None:
        deadline = self.start + (self.request.get("duration_ns") or float("inf"))
        first_due, interval = self.start + producer.get("delay_ns", 0), producer.get("interval_ns")
        batches, sent = self.batches(producer.get("first", 0), producer.get("records", 0)), 0
        with open(producer.get("timings") or os.devnull, "wb") as timings:
            for queue, batch in itertools.islice(batches, producer.get("appends", 0)):
                due = first_due + int(interval * sent) if interval else max(first_due, now())
                if max(due, now()) >= deadline:
                    return
                while (left := due - now()) > 0:
                    time.sleep(max(0, left - self.request.get("spin_ns", 0)) / 1e9)
                if self.request.get("stamp"):
                    batch = [m._replace(body=struct.pack("<q", due) + m.body[8:]) for m in batch]
                started = now() if interval else due
                try:
                    outcome: Json = {"offset": self.log.append(queue, batch)}
                except OSError as error:
                    if not self.request.get("stream"):
                        raise
                    outcome = {"error": str(error)}
                timings.write(struct.pack("<2q", started, now()))
                if self.request.get("stream"):
                    send({"event": "ack", "producer": index, **outcome})
                sent += len(batch)

    def consume(self, consumer: Json) -> None:
        cursors = dict(zip(consumer["queues"], consumer["from"], strict=True))
        with open(consumer.get("timings") or os.devnull, "wb") as timings:
            last_pass = False
            while not last_pass:
                last_pass = self.ended.wait(0.001)
                for queue, start in cursors.items():
                    for offset, (body, _, _) in self.log.read(queue, start):
                        stamp = body[:8] if self.request.get("stamp") else b""
                        timings.write(struct.pack("<8sq", stamp, now()))
                        if self.request.get("stream"):
                            crc = zlib.crc32(body)
                            send({"event": "seen", "queue": queue, "offset": offset, "crc": crc})
                        cursors[queue] = offset + 1


def scan(log: Log, request: Json) -> Json:
    queues: list[Json] = [{"min": 0, "max": len(p)} for p in log.positions]
    with open(request["out"], "wb") as out:
        for queue, report in enumerate(queues):
            try:
                for offset, m in log.read(queue, 0):
                    if request.get("digest"):
                        crc = zlib.crc32(m.body[8:] if request.get("stamp") else m.body)
                        m = m._replace(body=struct.pack("<I", crc))
                    out.write(struct.pack("<Iq3I", queue, offset, *map(len, m)) + b"".join(m))
            except OSError as error:
                report["error"] = str(error)
    return {"queues": queues}


def settings(promise: str, request: Json) -> dict[str, str]:
    options: dict[str, str] = request.get("options", {})
    if options and options not in PROMISES.values():
        raise ValueError(f"unknown options {options}: there is only fsync=always|never")
    return PROMISES[promise] | options


class Driver:
    log: Log | None = None

    def handle(self, request: Json) -> Json:
        match request.get("op"), self.log:
            case "hello", _:
                claims = ["durable-recovery"]
                offers = {p: {"settings": settings(p, request), "claims": claims} for p in PROMISES}
                return {"protocol": 1, "name": "pylog", "version": "1", "promises": offers}
            case "open", None:
                started, fsync = now(), settings(request["promise"], request)["fsync"]
                queues = sum(topic["queues"] for topic in request["topics"])
                self.log = Log(request["dir"], queues, fsync == "always")
                return {"open_ns": now() - started}
            case "run", Log() as log:
                return Run(log, request).execute()
            case "scan", Log() as log:
                return scan(log, request)
            case "sync", Log() as log:
                log.write(b"", sync=True)
            case "quiesce" | "expire", Log():
                pass  # messages are readable at once, and one file has no part to drop
            case ("close" | "abandon") as op, Log() as log:
                self.log = None
                with log.file:
                    if op == "close":
                        log.write(b"", sync=True)
            case op, log:
                raise ValueError(f"cannot {op} with {'a' if log else 'no'} store open")
        return {}


if __name__ == "__main__":
    driver = Driver()
    with open(3, encoding="utf-8") as requests:
        for line in requests:
            try:
                send(driver.handle(json.loads(line)))
            except Exception as error:  # whatever went wrong, the harness is owed a reply
                send({"error": f"{type(error).__name__}: {error}"})
