"""Shows callback plugins the time at which an event happened, since they may get it much later.

Without this, `profile_tasks` would measure how fast the plugins work off their queue.
"""

from __future__ import annotations

import datetime
import time
from types import ModuleType
from typing import Any

#: Seconds for which the clock stands at an event. Then it moves, so that no deadline waits for ever.
STANDSTILL = 5.0


class Clock:
    def __init__(self) -> None:
        self.set(time.time())

    def set(self, happened: float) -> None:
        self._happened, self._since = happened, time.monotonic()

    def read(self) -> float:
        return self._happened + max(0.0, time.monotonic() - self._since - STANDSTILL)


clock = Clock()


class AnyDatetime(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, datetime.datetime)


class EventDatetime(datetime.datetime, metaclass=AnyDatetime):
    @classmethod
    def now(cls, tz: datetime.tzinfo | None = None) -> Any:
        return datetime.datetime.fromtimestamp(clock.read(), tz)

    @classmethod
    def utcnow(cls) -> Any:
        return cls.now(datetime.timezone.utc).replace(tzinfo=None)  # noqa: UP017 - Python 3.10


def altered(module: ModuleType, **changes: object) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **changes)
    return copy


def install_in(plugin: object) -> None:
    """Only the plugin's own files get this clock; the libraries that they use keep the real one."""
    replacements = {
        id(time): altered(time, time=clock.read),
        id(time.time): clock.read,
        id(datetime): altered(datetime, datetime=EventDatetime),
        id(datetime.datetime): EventDatetime,
    }
    for kind in type(plugin).__mro__:
        for method in vars(kind).values():
            names = getattr(method, "__globals__", {})
            if names is not globals():
                names.update({name: replacements.get(id(it), it) for name, it in names.items()})
