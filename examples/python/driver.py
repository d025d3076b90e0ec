"""A message store in SQLite, as a commitlab driver. docs/python.md explains it."""

import os
import sqlite3
import threading
from collections.abc import Sequence

from commitlab import Config, Message, Store, serve


class SQLite(Store):
    def __init__(self, config: Config) -> None:
        self.lock = threading.RLock()  # Calls come from many threads, and share one connection.
        self.db = sqlite3.connect(config.dir / "log.db", check_same_thread=False)
        self.db.execute(f"PRAGMA synchronous = {config.settings['synchronous']}")
        self.folder = os.open(config.dir, os.O_RDONLY)
        self.commit("CREATE TABLE IF NOT EXISTS log (q, n, body, tag, key, UNIQUE (q, n))", ())

    def commit(self, statement: str, *rows: tuple[int | bytes, ...]) -> None:
        with self.db:
            self.db.execute("BEGIN")
            for row in rows:
                self.db.execute(statement, row)
            self.sync()  # SQLite syncs its journal's name too, but ignores a failure.
        self.sync()  # The commit is the journal's removal, which SQLite has not synced.

    def append(self, queue: int, messages: Sequence[Message]) -> int:
        with self.lock:
            first = self.bounds(queue)[1]
            rows = [(queue, n, *message) for n, message in enumerate(messages, first)]
            self.commit("INSERT INTO log VALUES (?, ?, ?, ?, ?)", *rows)
            return first

    def read(self, queue: int, start: int) -> list[tuple[int, Message]]:
        query = "SELECT n, body, tag, key FROM log WHERE q = ? AND n >= ? ORDER BY n LIMIT 256"
        with self.lock:
            return [(n, Message(*parts)) for n, *parts in self.db.execute(query, (queue, start))]

    def bounds(self, queue: int) -> tuple[int, int]:
        query = "SELECT coalesce(max(n) + 1, 0) FROM log WHERE q = ?"
        with self.lock:
            return 0, self.db.execute(query, (queue,)).fetchall()[0][0]

    def truncate(self, queue: int, end: int) -> None:
        self.commit("DELETE FROM log WHERE q = ? AND n >= ?", (queue, end))

    def sync(self) -> None:
        os.fsync(self.folder)

    def close(self) -> None:
        os.close(self.folder)
        self.db.close()


serve(
    SQLite,
    promises={"power": {"synchronous": "FULL"}},
    claims=["atomic-batches", "durable-recovery", "overlap", "truncate"],
)
