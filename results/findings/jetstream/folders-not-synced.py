#!/usr/bin/env python3
"""Shows that nats-server acknowledges messages without syncing the folder that holds `jetstream`.

POSIX lets a power cut lose that name. ext4 and XFS do not, so the script removes it by hand.
It exits 0 if the messages are served, 1 if not, and 2 if it could not tell.
Needs nats-server and strace on PATH.
"""

import argparse
import re
import shutil
import signal
import subprocess
import sys
import traceback

from whole_server import new_stream_folder, server


def messages_survive(control: bool) -> bool:
    with new_stream_folder() as stream:
        root = stream.parents[3]
        trace = root / "trace"
        strace = ["strace", "-D", "-f", "-y", "-z", "-qq", "-A", "-o", str(trace)]
        strace += ["-e", "trace=/^mkdir,fsync,fdatasync,sync,syncfs"]
        with server(stream, end=signal.SIGKILL, under=strace) as client:
            print("CREATE:", client.configure("CREATE"))
            print("a, b and c are acknowledged:", [client.publish(body) for body in "abc"])
        if control:
            subprocess.run([*strace, "sync", str(root)], check=True, stdout=subprocess.PIPE)

        calls = trace.read_text().replace(str(root), ".")
        calls = calls[calls.index('"./jetstream"') :]
        if re.search(r"\b(sync|syncfs)\(", calls):
            raise RuntimeError("the server synced a whole file system")
        synced = sorted(set(re.findall(r"sync\(\d+<(.*?)>", calls)))
        print("synced since ./jetstream was made:", *synced, sep="\n  ")
        if "." in synced:
            print("the folder that holds it was synced, so the name stays")
        else:
            print("the folder that holds it was not synced, so the script removes the name")
            shutil.rmtree(root / "jetstream")
        with server(stream) as client:
            print("after the restart:", client.state())
            return client.bodies() == list("abc")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--control", action="store_true", help="sync the folder, as the server could")
arguments = parser.parse_args()
try:
    survived = messages_survive(arguments.control)
except (Exception, SystemExit):
    # Python's own exit code for an error is 1, which here means that messages were lost.
    traceback.print_exc()
    sys.exit(2)
sys.exit(0 if survived else 1)
