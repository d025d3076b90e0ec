"""Describes the store to the harness, and answers its requests."""

import contextlib
import json
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, get_args

from ._exit import exit_now
from ._maintenance import offsets_of
from ._run import Run
from ._scan import scan
from ._store import Claim, Config, Promise, Store, Topic
from ._wire import VERSION, DriverError, Reply, Request, Wire, describe


def serve(
    store: Callable[[Config], Store],
    *,
    promises: Sequence[Promise] | Mapping[Promise, Mapping[str, str]] = ("power",),
    claims: Sequence[Claim] | Mapping[Promise, Sequence[Claim]] = (),
    name: str = "",
    version: str = "",
    note: str = "",
    max_opens: int = 0,
) -> NoReturn:
    """Answer crashtest or bench until it hangs up. Then exit, leaving any open store as it is.

    Args:
        store: A subclass of Store, or a function that returns one, to be called with a Config.
        promises: Those that the store can keep, each with its fastest settings if it has any.
            The user may override these settings with --opt. Any other option is refused.
        claims: What else the store is held to or excused from, under all promises or under each.
        name: The store's name in results. The default is the class's, in lower case.
        version: The store's version, for the record.
        note: A sentence on what a comparison with this store leaves out.
        max_opens: For a store that leaks, after how many opens the harness starts a new driver.
    """
    _require_known("promise", promises, get_args(Promise))
    if not promises:
        raise ValueError("promises is empty: a store must offer at least one")
    settings = promises if isinstance(promises, Mapping) else {p: {} for p in promises}
    claimed = claims if isinstance(claims, Mapping) else dict.fromkeys(settings, claims)
    _require_known("promise", claimed, list(settings))
    for promise in claimed:
        _require_known("claim", claimed[promise], get_args(Claim))
    name = name or getattr(store, "__name__", "python").lower()
    about = {"name": name, "version": version, "note": note, "max_opens": max_opens}
    server = _Server(store, about, settings, claimed)
    if isinstance(store, type):
        server.require_methods(store)
    wire = Wire()
    for line in wire.lines():
        try:
            reply = server.handle(json.loads(line), wire)
        except SystemExit as stop:
            exit_now(stop.code)
        except Exception as error:
            reply = {"error": describe(error)}
        wire.send(reply)
    exit_now(0)


def _require_known(kind: str, names: Collection[str], known: Collection[str]) -> None:
    if isinstance(names, str):
        raise TypeError(f"{kind}s must be a list, such as [{names!r}]")
    for name in names:
        if name not in known:
            raise ValueError(f"unknown {kind} {name!r}: there are {', '.join(known) or 'none'}")


class _Server:
    """The driver's state between requests."""

    def __init__(
        self,
        open_store: Callable[[Config], Store],
        about: Reply,
        settings: Mapping[Promise, Mapping[str, str]],
        claims: Mapping[Promise, Sequence[Claim]],
    ) -> None:
        self._open_store, self._about = open_store, about
        self._settings, self._claims = settings, claims
        self._store: Store | None = None
        self._queues = 0

    def require_methods(self, kind: type) -> None:
        if not issubclass(kind, Store):
            raise TypeError(f"{kind.__name__} is not a subclass of commitlab.Store")
        if missing := sorted(kind.__abstractmethods__):
            raise TypeError(f"{kind.__name__} must define {', '.join(missing)}")
        for claim, method in ("truncate", "truncate"), ("pipelining", "start_append"):
            claimed = any(claim in claims for claims in self._claims.values())
            if claimed and getattr(kind, method) is getattr(Store, method):
                raise TypeError(f"{kind.__name__} must define {method}, since it claims {claim}")

    def handle(self, request: Request, wire: Wire) -> Reply:
        match request.get("op"):
            case "hello":
                return self._hello(request)
            case "open":
                return self._open(request)
            case "run":
                return Run(self._opened(), self._queues, request, wire).execute()
            case "scan":
                return scan(self._opened(), self._queues, request)
            case "sync":
                self._opened().sync()
            case "quiesce":
                self._opened().quiesce()
            case "expire":
                self._opened().expire(offsets_of(request, self._queues))
            case "truncate":
                store, queue = self._opened(), request.get("queue", 0)
                if not 0 <= queue < self._queues:
                    raise DriverError(f"there is no queue {queue}")
                store.truncate(queue, request.get("end", 0))
            case "close":
                self._release().close()
            case "abandon":
                self._release().abandon()
            case op:
                raise DriverError(f"unknown op {op!r}")
        return {}

    def _effective(self, promise: Promise, request: Request) -> dict[str, str]:
        options = request.get("options", {})
        _require_known("option", options, sorted({k for s in self._settings.values() for k in s}))
        return {key: str(value) for key, value in self._settings[promise].items()} | options

    def _hello(self, request: Request) -> Reply:
        offers = {
            p: {"settings": self._effective(p, request), "claims": list(self._claims.get(p, ()))}
            for p in self._settings
        }
        return {"protocol": VERSION, **self._about, "promises": offers}

    def _open(self, request: Request) -> Reply:
        if self._store is not None:
            raise DriverError("a store is already open")
        promise = next((p for p in self._settings if p == request.get("promise")), None)
        if promise is None:
            raise DriverError(f"the promise {request.get('promise')!r} is not offered")
        if not (folder := request.get("dir")):
            raise DriverError("open has no dir")
        config = Config(
            dir=Path(folder),
            promise=promise,
            topics=[
                Topic(topic.get("name", ""), topic.get("queues", 0), topic.get("batch", False))
                for topic in request.get("topics", [])
            ],
            settings=self._effective(promise, request),
            log_file_bytes=request.get("log_file_bytes", 0),
            queue_file_entries=request.get("queue_file_entries", 0),
        )
        started = time.monotonic_ns()
        store = self._open_store(config)
        self.require_methods(type(store))
        try:
            store.quiesce()
        except Exception:
            # The harness takes a failed open for a closed store. The first error is the news.
            with contextlib.suppress(Exception):
                store.abandon()
            raise
        self._store, self._queues = store, config.queues
        return {"open_ns": time.monotonic_ns() - started}

    def _opened(self) -> Store:
        if self._store is None:
            raise DriverError("no store is open")
        return self._store

    def _release(self) -> Store:
        store, self._store = self._opened(), None
        return store
