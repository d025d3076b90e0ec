"""Ends the driver."""

import os
import sys
from typing import NoReturn


def exit_now(code: object) -> NoReturn:
    """Exit with a code as sys.exit takes it, but from any thread and with no tidying up.

    The interpreter's own shutdown would wait for the store's threads, and its finalizers would
    flush and close a store that has to be left as it is.
    """
    status = 0 if code is None else code if isinstance(code, int) else 1
    try:
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)
