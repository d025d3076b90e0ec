#!/usr/bin/env python3
"""Shows that zeros at the end of a block make nats-server trust an old index.db.

Needs nats-server on PATH.
"""

import signal

from whole_server import new_stream_folder, server

for remove_index in (False, True):
    print(
        "The same, but with index.db removed"
        if remove_index
        else "A torn append after three acknowledged ones"
    )
    with new_stream_folder() as stream:
        # A clean stop writes index.db, which says that the stream is empty.
        with server(stream) as client:
            print("  CREATE:", client.configure("CREATE"))
        with server(stream, end=signal.SIGKILL) as client:
            print("  a, b and c are acknowledged:", [client.publish(body) for body in "abc"])
        # This stands for a power cut that kept a fourth append's length, but not its bytes.
        with (stream / "msgs/1.blk").open("ab") as block:
            block.write(bytes(40))
        if remove_index:
            (stream / "msgs/index.db").unlink()
        with server(stream) as client:
            print("  after the restart:", client.state())
            print("  the message d is acknowledged with sequence", client.publish("d"))
        with server(stream) as client:
            print("  after a clean restart:", client.bodies())
