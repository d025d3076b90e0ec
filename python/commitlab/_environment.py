"""What the harness gives a driver that starts a server."""

import os
from pathlib import Path


def port() -> int:
    """Return a free TCP port on 127.0.0.1, which is this driver's for its whole life."""
    return int(_variable("COMMITLAB_PORT"))


def sockets() -> Path:
    """Return a private folder for Unix sockets, outside the store's folder."""
    return Path(_variable("COMMITLAB_SOCKETS"))


def _variable(name: str) -> str:
    if value := os.environ.get(name):
        return value
    raise RuntimeError(f"{name} is not set: crashtest and bench set it when they start a driver")
