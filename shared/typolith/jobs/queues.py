"""What workers need from a queue, and a queue in memory that behaves as SQS does."""

import itertools
import threading
import time
from dataclasses import dataclass
from typing import Protocol

MAX_RECEIVES = 8
"""After so many deliveries a message moves to the dead-letter queue."""


@dataclass(frozen=True)
class Message:
    body: str
    receipt: str


class Queue(Protocol):
    """A received message is hidden for a while, and comes back unless it is deleted."""

    def send(self, body: str) -> None: ...

    def receive(self, wait: int, hide: int) -> Message | None:
        """Wait up to `wait` seconds for a message, and hide it for `hide` seconds."""

    def hide(self, message: Message, seconds: int) -> None:
        """Let the message come back this long from now."""

    def delete(self, message: Message) -> None: ...

    def depth(self) -> int:
        """About how many messages there are, hidden ones included."""


@dataclass
class _Held:
    body: str
    visible_at: float = 0.0
    receives: int = 0


class MemoryQueue:
    def __init__(self, dead_letters: Queue | None = None) -> None:
        self._dead_letters = dead_letters
        self._held: dict[str, _Held] = {}
        self._receipts = itertools.count()
        self._changed = threading.Condition()

    def send(self, body: str) -> None:
        with self._changed:
            self._held[str(next(self._receipts))] = _Held(body)
            self._changed.notify_all()

    def receive(self, wait: int, hide: int) -> Message | None:
        deadline = time.monotonic() + wait
        with self._changed:
            while (message := self._take(hide)) is None and time.monotonic() < deadline:
                wake = min([deadline, *(held.visible_at for held in self._held.values())])
                self._changed.wait(wake - time.monotonic())
            return message

    def hide(self, message: Message, seconds: int) -> None:
        with self._changed:
            if held := self._held.get(message.receipt):
                held.visible_at = time.monotonic() + seconds
                self._changed.notify_all()

    def delete(self, message: Message) -> None:
        with self._changed:
            self._held.pop(message.receipt, None)

    def depth(self) -> int:
        return len(self._held)

    def _take(self, hide: int) -> Message | None:
        for receipt, held in list(self._held.items()):
            if held.visible_at > time.monotonic():
                continue
            if self._dead_letters and held.receives >= MAX_RECEIVES:
                self._dead_letters.send(self._held.pop(receipt).body)
                continue
            held.receives += 1
            held.visible_at = time.monotonic() + hide
            return Message(held.body, receipt)
        return None
