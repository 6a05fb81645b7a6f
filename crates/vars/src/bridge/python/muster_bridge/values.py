"""Values as they travel. `wire.rs` describes the form."""

from __future__ import annotations

import datetime
import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

# The other surrogates stand for bytes that are not UTF-8.
FOREIGN_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
WIDEST_JSON_INTEGER = 63

#: Gives the travelling form of a value that needs its own, and else `None`.
Special = Callable[[Any], object]


@functools.cache
def release() -> tuple[int, ...]:
    from ansible.release import __version__

    return tuple(map(int, __version__.split(".")[:2]))


def tags_trust() -> bool:
    """From 2.19 on, text is a template only if it is marked; before, unless it is marked."""
    return release() >= (2, 19)


def clean(text: str) -> str:
    return FOREIGN_SURROGATE.sub("?", text)


def encode(value: object, special: Special = lambda _: None) -> object:
    if (encoded := special(value)) is not None:
        return encoded
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, int) and value.bit_length() > WIDEST_JSON_INTEGER:
        return {"integer": str(value)}
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, bytes):
        return bytes.decode(value, errors="surrogateescape")
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, Mapping):
        return {"pairs": [[encode(key), encode(item, special)] for key, item in value.items()]}
    # An inline vault value is a sequence of characters in some releases.
    if isinstance(value, Iterable) and not is_vault(value):
        return [encode(item, special) for item in value]
    return value.isoformat() if isinstance(value, datetime.date) else clean(str(value))


def is_vault(value: object) -> bool:
    return type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString")


def decode(value: Any, text: Callable[[str, bool], str] = lambda text, _: text) -> Any:
    """`text` is given each string, and whether the user wrote all of it."""
    if isinstance(value, str):
        return text(value, False)
    if isinstance(value, list):
        return [decode(item, text) for item in value]
    if not isinstance(value, dict):
        return value
    [(form, content)] = value.items()
    if form == "pairs":
        return {hashable(decode(key, text)): decode(item, text) for key, item in content}
    if form == "trusted":
        return text(content, True)
    if form in ("tuple", "set"):
        return (tuple if form == "tuple" else set)(decode(content, text))
    return SCALARS[form](content)


def hashable(key: Any) -> Any:
    return tuple(map(hashable, key)) if isinstance(key, list) else key


def timestamp(text: str) -> datetime.date:
    return (datetime.datetime if ":" in text else datetime.date).fromisoformat(text)


SCALARS: dict[str, Callable[[str], object]] = {
    "float": float,
    "integer": int,
    "timestamp": timestamp,
    "bytes": lambda text: text.encode(errors="surrogateescape"),
}


def guarded(value: Any) -> Any:
    """Decodes for a plugin that can render templates. Text from a node must never become one."""
    return decode(value, guarded_text)


def guarded_text(text: str, is_trusted: bool) -> str:
    if tags_trust():
        from ansible.template import trust_as_template as mark
    else:
        from ansible.utils.unsafe_proxy import wrap_var as mark
    marked: str = mark(text) if is_trusted == tags_trust() else text
    return marked
