"""Tests what check-driver cannot: how mistakes and a store's errors come out of the package."""

import json
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import commitlab
from commitlab import Message

# Each test's source follows this, and overrides what it is about.
PRELUDE = """
import sys
from commitlab import Message, Store, serve

class Empty(Store):
    def __init__(self, config): self.config = config
    def append(self, queue, messages): return 0
    def read(self, queue, start): return []
    def bounds(self, queue): return 0, 0
    def sync(self): pass
    def close(self): print("closed")
"""

Line = dict[str, object]
OPEN: Line = {"op": "open", "dir": ".", "promise": "power", "topics": [{"name": "t", "queues": 1}]}
APPEND: Line = {"op": "run", "ops": "ops", "data": "data", "stream": True}
APPEND["producers"] = [{"records": 1, "appends": 1}]
PIPELINED: Line = APPEND | {"producers": [{"records": 1, "appends": 1, "in_flight": 2}]}
CONSUME: Line = {"op": "run", "consumers": [{"queues": [0], "from": [0]}]}
SCAN: Line = {"op": "scan", "out": "scan"}


def drive(source: str, *requests: Line, pipes: str = "3<&0 4>&1") -> tuple[list[Line], str, int]:
    """Run a driver to the end of the requests. Return its replies, other output and status."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "store.py").write_text(PRELUDE + source)
        Path(folder, "ops").write_bytes(struct.pack("<8I", 0, 1, 0, 4, 0, 0, 0, 0))
        Path(folder, "data").write_bytes(b"body")
        done = subprocess.run(
            ["sh", "-c", f'exec "$0" -B store.py {pipes} >&2', sys.executable],
            input="".join(json.dumps(request) + "\n" for request in requests),
            env=os.environ | {"PYTHONPATH": str(Path(commitlab.__file__).resolve().parents[1])},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=60,
        )
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr, done.returncode


def overriding(*methods: str, arguments: str = "") -> str:
    return "\n    def ".join(("class S(Empty):", *methods)) + f"\nserve(S, {arguments})"


class Mistakes(unittest.TestCase):
    def test_a_driver_that_cannot_work_says_why_as_it_starts(self) -> None:
        for source, says in {
            "serve(Empty)": "crashtest check-driver 'exec:python3 store.py'",
            "class S(Store):\n def sync(s): pass\nserve(S)": "define append, bounds, close, read",
            "class S: pass\nserve(S)": "S is not a subclass of commitlab.Store",
            "serve(Empty, claims=['truncate'])": "Empty must define truncate",
            "serve(Empty, claims=['pipelining'])": "Empty must define start_append",
            "serve(Empty, claims=['gap'])": "unknown claim 'gap'",
            "serve(Empty, claims='gaps')": "claims must be a list",
            "serve(Empty, promises=['fsync'])": "unknown promise 'fsync'",
        }.items():
            with self.subTest(source):
                _, output, status = drive(source, pipes="")
                self.assertIn(says, output)
                self.assertEqual(status, 1)

    def test_a_malformed_answer_fails_the_request_and_is_no_refusal(self) -> None:
        for method, request, says in [
            ("append(s, q, m): pass", APPEND, "append must return the first offset, not None"),
            ("start_append(s, q, m): return 0", PIPELINED, "start_append must return a function"),
            ("start_append(s, q, m): return lambda: None", PIPELINED, "start_append must return"),
            ("bounds(s, q): return 0, None", SCAN, "bounds must return two offsets"),
            ("read(s, q, n): return [(0, Message(b'', 'tag'))]", CONSUME, "a Message of bytes"),
        ]:
            with self.subTest(method):
                (_, reply), _, _ = drive(overriding(method), OPEN, request)
                self.assertIn(says, str(reply["error"]))

    def test_a_slip_names_its_line(self) -> None:
        replies, _, _ = drive(overriding("sync(s): s.missing"), OPEN, {"op": "sync"})
        self.assertRegex(str(replies[1]["error"]), r"^AttributeError.*\(at store\.py:\d+\)$")


class StoreErrors(unittest.TestCase):
    def test_each_reaches_the_harness_where_the_protocol_says(self) -> None:
        source = overriding(
            "append(s, q, m): raise OSError('full')",
            "bounds(s, q): return 0, 2",
            "read(s, q, n): yield 0, Message(b''); raise OSError('torn')",
            "sync(s): raise OSError()",
            "close(s): raise OSError('stuck')",
        )
        overlapped: Line = {"op": "run", "maintenance": [{"op": "sync"}], "stream": True}
        requests = [APPEND, APPEND | {"stream": False}, CONSUME, SCAN, overlapped]
        requests += [overlapped | {"stream": False}, {"op": "close"}, {"op": "sync"}]
        replies, _, _ = drive(source, OPEN, *requests)
        self.assertEqual(
            [reply for reply in replies[1:] if "start_ns" not in reply],
            [
                {"event": "ack", "producer": 0, "error": "OSError: full"},
                {"error": "OSError: full"},
                {"error": "OSError: torn"},
                {"queues": [{"min": 0, "max": 2, "error": "OSError: torn"}]},
                {"event": "begin", "task": 0},
                {"event": "end", "task": 0, "error": "OSError"},
                {"error": "OSError"},
                {"error": "OSError: stuck"},
                {"error": "no store is open"},
            ],
        )

    def test_a_store_that_exits_in_a_thread_ends_the_driver(self) -> None:
        replies, _, status = drive(overriding("append(s, q, m): sys.exit(7)"), OPEN, APPEND)
        self.assertEqual((len(replies), status), (1, 7))

    def test_the_end_of_input_leaves_the_store_untouched(self) -> None:
        source = overriding("sync(s): print('synced')", "__del__(s): s.close()")
        self.assertEqual(drive(source, OPEN, {"op": "sync"})[1:], ("synced\n", 0))


class Settings(unittest.TestCase):
    def test_options_override_settings_and_others_are_refused(self) -> None:
        source = overriding(
            "sync(s): print(s.config.settings)",
            arguments="promises={'power': {'a': '1', 'b': '2'}, 'kill': {}}, "
            "claims={'kill': ['gaps']}",
        )
        options: Line = {"options": {"a": "3"}}
        hello: Line = {"op": "hello"}
        requests = [hello | options, hello | {"options": {"c": ""}}, OPEN | options]
        replies, output, _ = drive(source, *requests, {"op": "sync"})
        self.assertEqual(
            replies[0]["promises"],
            {
                "power": {"settings": {"a": "3", "b": "2"}, "claims": []},
                "kill": {"settings": {"a": "3"}, "claims": ["gaps"]},
            },
        )
        self.assertIn("unknown option 'c': there are a, b", str(replies[1]["error"]))
        self.assertEqual(output, "{'a': '3', 'b': '2'}\n")


class Helpers(unittest.TestCase):
    def test_a_message_that_is_cut_within_its_tag_or_key_is_refused(self) -> None:
        encoded = Message(b"", b"tag", b"key").encode()
        self.assertEqual(Message.decode(encoded + b"body"), (b"body", b"tag", b"key"))
        for size in range(len(encoded)):
            self.assertRaises(ValueError, Message.decode, encoded[:size])

    def test_the_port_and_the_sockets_come_from_the_harness(self) -> None:
        with mock.patch.dict(os.environ, COMMITLAB_PORT="4000", COMMITLAB_SOCKETS="/s"):
            self.assertEqual((commitlab.port(), commitlab.sockets()), (4000, Path("/s")))
        with mock.patch.dict(os.environ, clear=True):
            self.assertRaisesRegex(RuntimeError, "COMMITLAB_PORT is not set", commitlab.port)
