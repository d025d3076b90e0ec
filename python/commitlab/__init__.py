"""Connect a store to commitlab's crashtest and bench: subclass Store, and pass it to serve."""

from ._environment import port, sockets
from ._serve import serve
from ._store import Claim, Config, Message, Promise, Store, Topic

__all__ = ["Claim", "Config", "Message", "Promise", "Store", "Topic", "port", "serve", "sockets"]
