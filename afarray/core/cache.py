"""A bounded cache that builds each value once, however many threads ask for it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class BoundedCache(Generic[Value]):
    """When full, it forgets its oldest entry. That keeps a hit as cheap as `dict.get`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: dict[Hashable, Value] = {}
        self._building: dict[Hashable, threading.RLock] = {}
        self._lock = threading.Lock()
        self.get = self._entries.get

    def obtain(self, key: Hashable, build: Callable[[], Value]) -> Value:
        """Return the value for `key`. Threads that race for a missing one wait for the first."""
        value = self.get(key)
        if value is not None:
            return value
        with self._building.setdefault(key, threading.RLock()):
            try:
                value = self.get(key)
                if value is None:
                    value = build()
                    with self._lock:
                        if len(self._entries) >= self._capacity:
                            del self._entries[next(iter(self._entries))]
                        self._entries[key] = value
                return value
            finally:
                self._building.pop(key, None)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def __len__(self) -> int:
        return len(self._entries)
