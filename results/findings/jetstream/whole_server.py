"""Runs the nats-server on PATH in a temporary folder, for the reproductions beside this file."""

import base64
import json
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class Client:
    """Just enough of the NATS protocol to make requests."""

    def __init__(self, port: int) -> None:
        self.wire = socket.create_connection(("127.0.0.1", port), timeout=30).makefile("rwb")
        self.wire.write(b'CONNECT {"verbose":false}\r\nSUB answers 1\r\n')

    def request(self, subject: str, body: str = "") -> str:
        self.wire.write(f"PUB {subject} answers {len(body)}\r\n{body}\r\n".encode())
        self.wire.flush()
        for line in self.wire:
            if line.startswith(b"MSG "):
                return self.wire.read(int(line.split()[-1]) + 2).decode().strip()
        raise ConnectionResetError("the server closed the connection")

    def configure(self, action: str, description: str = "") -> str:
        """Creates or updates the stream `orders`, which has the server's default settings."""
        config = json.dumps({"name": "orders", "description": description})
        answer = json.loads(self.request(f"$JS.API.STREAM.{action}.orders", config))
        return str(answer["error"]["description"]) if "error" in answer else "acknowledged"

    def publish(self, body: str) -> int:
        """Returns the acknowledged sequence number."""
        return int(json.loads(self.request("orders", body))["seq"])

    def bodies(self) -> list[str]:
        """Reads the stream from sequence 1 up to the first message that it lacks."""
        found: list[str] = []
        while True:
            wanted = json.dumps({"seq": len(found) + 1})
            answer = json.loads(self.request("$JS.API.STREAM.MSG.GET.orders", wanted))
            if "error" in answer:
                return found
            found.append(base64.b64decode(answer["message"]["data"]).decode())

    def state(self) -> str:
        answer = json.loads(self.request("$JS.API.STREAM.INFO.orders"))
        if "error" in answer:
            return str(answer["error"]["description"])
        return (
            f"{answer['state']['messages']} messages, last sequence {answer['state']['last_seq']}"
        )


@contextmanager
def new_stream_folder() -> Iterator[Path]:
    """Yields the folder that the stream `orders` will have, in a new store."""
    with tempfile.TemporaryDirectory() as root:
        yield Path(root).resolve() / "jetstream/$G/streams/orders"


@contextmanager
def server(
    stream: Path, end: signal.Signals = signal.SIGINT, under: Sequence[str] = ()
) -> Iterator[Client]:
    """Runs a server on a free loopback port, ends it with the signal, and prints its warnings."""
    root = stream.parents[3]
    config = root / "nats.conf"
    config.write_text(
        f'listen: "127.0.0.1:-1"\njetstream {{ store_dir: "{root}", sync_interval: always }}\n'
    )
    with subprocess.Popen(
        [*under, "nats-server", "-c", str(config)], stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        log = ""
        try:
            while "Server is ready" not in log and (line := process.stderr.readline()):
                log += line
            port = re.search(r"client connections on 127\.0\.0\.1:(\d+)", log)
            if not port:
                raise SystemExit(f"nats-server did not start:\n{log}")
            yield Client(int(port[1]))
        finally:
            process.send_signal(end)
            for warning in re.findall(r"\[(?:WRN|ERR)\] +(.*)", log + process.stderr.read()):
                if "Temporary storage directory" not in warning:
                    print("    log:", warning.replace(f"{root}/", ""))
