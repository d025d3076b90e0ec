#!/usr/bin/env python3
"""Kills nats-server between its writes of meta.inf and meta.sum.

Needs nats-server and strace on PATH.
"""

from pathlib import Path

from whole_server import new_stream_folder, server


def killed_during(action: str, stream: Path) -> None:
    # strace delivers SIGKILL as the server is about to create meta.sum.tmp.
    kill = ["-P", f"{stream}/meta.sum.tmp", "-e", "inject=openat:signal=KILL"]
    with server(stream, under=["strace", "-D", "-f", "-o", "/dev/null", *kill]) as client:
        try:
            print(f"  {action}:", client.configure(action, "changed"))
        except ConnectionResetError:
            print(f"  {action}: the server was killed")


print("A kill while the stream is updated")
with new_stream_folder() as stream:
    with server(stream) as client:
        print("  CREATE:", client.configure("CREATE"))
        print("  acknowledged:", [client.publish("paid") for _ in range(3)])
    killed_during("UPDATE", stream)
    with server(stream) as client:
        print("  after the restart:", client.state())

print("A kill while the stream is created")
with new_stream_folder() as stream:
    killed_during("CREATE", stream)
    with server(stream) as client:
        print("  CREATE again:", client.configure("CREATE"))
        print("  acknowledged:", [client.publish("paid") for _ in range(3)])
    with server(stream) as client:
        print("  after a clean restart:", client.state())
        print("  CREATE once more:", client.configure("CREATE"), "and", client.state())
