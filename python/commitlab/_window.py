"""The appends that one producer has in flight."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


class Window:
    """Waits for answers in a thread of its own, so that each is timed when it comes."""

    def __init__(self, size: int) -> None:
        # A slot is taken ahead of each append, so that the wait is no part of its service time.
        self._slots = threading.Semaphore(size - 1)
        self._waiter = ThreadPoolExecutor(1)

    def add(self, await_answer: Callable[[], None]) -> None:
        """Take in an append that has started, and return once there is room for the next."""
        self._waiter.submit(await_answer).add_done_callback(lambda _: self._slots.release())
        self._slots.acquire()

    def close(self) -> None:
        """Wait for the answers that are still to come."""
        self._waiter.shutdown()
