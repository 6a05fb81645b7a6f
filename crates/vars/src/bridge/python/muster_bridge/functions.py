"""Filters, tests and lookups, and the Python objects that filters hand to a template."""

from __future__ import annotations

import datetime
import importlib
import operator
import os
import secrets
from collections.abc import Callable, Iterator, Mapping, MappingView
from typing import Any

import jinja2

from . import values, workers
from .channel import Message, RefusalError
from .values import clean, decode, encode, guarded
from .variables import Variables, data_loader

#: The keys of the mappings that stand for what has no form of its own. `foreign.rs` has them too.
OBJECT, UNDEFINED = "__python_object__", "__python_undefined__"

#: What templates hold, by a name that text from a node cannot guess.
held: dict[str, object] = {}


def load_plugin(kind: str, name: str) -> Any:
    from ansible.plugins import loader

    try:
        return getattr(loader, f"{kind}_loader").get(name)
    except KeyError:
        return None


def plugin_file(request: Message) -> str | None:
    plugin = load_plugin(request["kind"], request["name"])
    return None if plugin is None else os.path.abspath(plugin._original_path)


def typed(value: object) -> object:
    """The forms that a template tells from a list and from text."""
    if type(value) is tuple or isinstance(value, (set, frozenset)):
        return {"tuple" if isinstance(value, tuple) else "set": encode(list(value), typed)}
    if isinstance(value, datetime.date):
        return {"timestamp": str(value)}
    return None


def typed_or_held(value: object) -> object:
    if isinstance(value, jinja2.Undefined):
        return encode({UNDEFINED: value._undefined_message})
    if type(value) is tuple:
        return {"tuple": encode(list(value), typed_or_held)}
    is_data = isinstance(value, (int, float, str, bytes, list, Mapping, set, frozenset))
    is_unrolled = isinstance(value, (Iterator, MappingView, range))
    if value is None or is_data or is_unrolled or isinstance(value, datetime.date):
        return typed(value)
    handle = secrets.token_hex(16)
    held[handle] = value
    about = {"handle": handle, "class": type(value).__name__, "text": clean(str(value))}
    return encode({OBJECT: about | {"is_true": bool(value), "is_tuple": isinstance(value, tuple)}})


def revived(value: Any) -> Any:
    """An argument, with what its placeholders stand for."""
    if type(value) in (list, tuple):
        return type(value)(map(revived, value))
    if isinstance(value, dict) and OBJECT in value:
        return held[value[OBJECT]]
    if isinstance(value, dict) and UNDEFINED in value:
        return undefined(value[UNDEFINED])
    return value


def undefined(message: str) -> Any:
    if values.tags_trust():
        return jinja2.StrictUndefined(hint=message)
    from ansible.template import AnsibleUndefined

    return AnsibleUndefined(hint=message)


def is_undefined(value: object) -> bool:
    return isinstance(value, jinja2.Undefined)


def as_marker(value: Any) -> Any:
    """What a plugin that asks for undefined arguments expects from 2.19 on."""
    from ansible._internal._templating._jinja_common import UndefinedMarker

    if not is_undefined(value):
        return value
    return UndefinedMarker(hint=value._undefined_message, _no_template_source=True)


def answer(work: Callable[[], object]) -> object:
    """A plugin that uses something undefined makes the expression undefined."""
    try:
        return encode({"result": work()}, typed_or_held)
    except Exception as error:
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if not kinds & {"UndefinedError", "AnsibleUndefinedVariable", "MarkerError"}:
            raise
        source = getattr(error, "source", None)
        message = source._undefined_message if isinstance(source, jinja2.Undefined) else str(error)
        return encode({"result": {UNDEFINED: message}})


def call_function(request: Message) -> object:
    if request["name"].rpartition(".")[2] in ("register_secret", "mask_secrets"):
        raise RefusalError("muster does not mask registered secrets; set no_log on the task")
    plugin = load_plugin(request["kind"], request["name"])
    if plugin is None:
        return None
    environment = jinja2.Environment()
    environment.filters["it"] = plugin.j2_function
    variables: Any = Variables([])
    context = environment.from_string("").new_context(variables, shared=True)
    subject, *arguments = revived(decode(request["arguments"]))
    options = {name: revived(value) for name, value in decode(request["options"]).items()}
    missing = [it for it in (subject, *arguments, *options.values()) if is_undefined(it)]
    if missing and request["stops_at_undefined"]:
        if not getattr(plugin, "accept_args_markers", False):
            return encode({"result": {UNDEFINED: missing[0]._undefined_message}})
        subject, *arguments = map(as_marker, (subject, *arguments))
        options = {name: as_marker(value) for name, value in options.items()}
    return answer(lambda: environment.call_filter("it", subject, arguments, options, context))


def fork_for_plugin(request: Message) -> None:
    # Imported here, they are shared by all workers.
    if request["kind"] == "lookup":
        from ansible.plugins.loader import lookup_loader

        importlib.import_module("ansible.template")
        lookup_loader.get(request["name"], class_only=True)
    else:
        load_plugin(request["kind"], request["name"])
    workers.fork()


def call_lookup(request: Message) -> object:
    from ansible.plugins.loader import lookup_loader
    from ansible.template import Templar

    variables = Variables([])
    loader = data_loader(variables.get("playbook_dir", "."))
    templar = Templar(loader=loader, variables=variables)
    plugin = lookup_loader.get(request["name"], loader=loader, templar=templar)
    if plugin is None:
        return None
    terms, options = guarded(request["arguments"]), guarded(request["options"])
    return encode({"result": plugin.run(terms, variables=variables, **options)}, typed)


def attribute(owner: object, name: str) -> object:
    missing = jinja2.Undefined(obj=owner, name=name)
    return missing if name.startswith("_") else getattr(owner, name, missing)


def item(owner: Any, key: Any) -> object:
    try:
        return owner[key]
    except (LookupError, TypeError):
        return attribute(owner, key) if isinstance(key, str) else jinja2.Undefined(None, owner, key)


USES: dict[str, Callable[..., object]] = {
    "attribute": attribute,
    "item": item,
    "call": lambda function, *arguments, **options: function(*arguments, **options),
    **{function.__name__: function for function in (len, list, int, float, repr)},
}


def use_object(request: Message) -> object:
    """Applies one of `USES`, or an operator by its name in Python's `operator`."""
    function = USES.get(request["use"]) or getattr(operator, request["use"])
    operands = revived(decode(request["arguments"]))
    options = {name: revived(value) for name, value in decode(request["options"]).items()}
    return answer(lambda: function(*operands, **options))
