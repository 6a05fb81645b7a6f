"""Answers muster's questions with the user's ansible-core.

Each message is one line of JSON. While a plugin runs, this side may ask for a variable, and muster
may make further requests before it answers. `wire.rs` describes how values are written.
"""

from __future__ import annotations

import base64
import datetime
import io
import json
import math
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any

Message = dict[str, Any]

# Plugins may print or read, so the conversation moves off the standard streams.
REQUESTS = os.fdopen(os.dup(0), encoding="utf-8")
REPLIES = os.fdopen(os.dup(1), "w", encoding="utf-8")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)

ZIP_IN_BASE64 = re.compile(rb"UEsDB[A-Za-z0-9+/=]{100,}")
# The other surrogates stand for bytes that are not UTF-8.
FOREIGN_SURROGATE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
PROFILE = re.compile(rb"\bprofile='(\w+)'")


class RefusalError(Exception):
    """Its text is for the user as it is."""


def send(message: Message) -> None:
    print(end="", flush=True)
    REPLIES.write(json.dumps(message) + "\n")
    REPLIES.flush()


def encode(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, str):
        return FOREIGN_SURROGATE.sub("?", value)
    if isinstance(value, Mapping):
        return {"pairs": [[encode(key), encode(item)] for key, item in value.items()]}
    if isinstance(value, Iterable):
        return [encode(item) for item in value]
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, dict) and "float" in value:
        return float(value["float"])
    if isinstance(value, dict):
        return {decode(key): decode(item) for key, item in value["pairs"]}
    return value


def inert(value: Any) -> Any:
    """Before 2.19, text is a template unless it is marked; some of ours came from a node."""
    from ansible.release import __version__

    if tuple(map(int, __version__.split(".")[:2])) >= (2, 19):
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


class Variables(MutableMapping[str, Any]):
    """The task's variables, or a part of `hostvars`, each rendered by muster when it is read."""

    def __init__(self, path: list[str]) -> None:
        self._path = path
        self._known: dict[str, Any] = {}
        self._removed: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        if name in self._removed:
            raise KeyError(name)
        if name not in self._known:
            path = [*self._path, name]
            answer = ask({"variable": path})
            if "failure" in answer:
                raise RefusalError(answer["failure"])
            if "scope" in answer:
                self._known[name] = Variables(path)
            elif "value" in answer:
                self._known[name] = inert(decode(answer["value"]))
        return self._known[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._removed.discard(name)
        self._known[name] = value

    def __delitem__(self, name: str) -> None:
        self._removed.add(name)

    def __iter__(self) -> Iterator[str]:
        names = dict.fromkeys([*decode(ask({"names": self._path})["value"]), *self._known])
        return (name for name in names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def copy(self) -> Variables:
        duplicate = Variables(self._path)
        duplicate._known, duplicate._removed = dict(self._known), set(self._removed)
        return duplicate


def start(_request: Message) -> str:
    # Deprecations are meant for a plugin's author.
    os.environ["ANSIBLE_DEPRECATION_WARNINGS"] = "false"
    warnings.simplefilter("ignore")
    from ansible.plugins import loader
    from ansible.release import __version__

    if not hasattr(loader, "init_plugin_loader"):
        raise RefusalError(f"ansible-core {__version__} is older than 2.15")
    loader.init_plugin_loader()
    return str(__version__)


def add_folders(request: Message) -> None:
    from ansible.plugins.loader import add_all_plugin_dirs
    from ansible.utils.collection_loader import AnsibleCollectionConfig

    for folder in request["added"]:
        add_all_plugin_dirs(folder)
    AnsibleCollectionConfig.playbook_paths = request["all"]


def find_module(request: Message) -> Message | None:
    from ansible.plugins.loader import action_loader, module_loader

    name, collections = request["name"], request["collections"] or None
    module = module_loader.find_plugin_with_context(name, collection_list=collections)
    action = module.action_plugin if module.resolved else None
    if action or action_loader.has_plugin(name, collection_list=collections):
        return {"action": action or name}
    if not module.resolved:
        return None
    return {"path": module.plugin_resolved_path, "name": module.resolved_fqcn}


def package_module(request: Message) -> str:
    """A zip of the module and all that it imports, which `launcher.py` makes runnable."""
    from ansible.executor.module_common import modify_module
    from ansible.parsing.dataloader import DataLoader
    from ansible.template import Templar

    built = modify_module(
        module_name=request["name"],
        module_path=request["path"],
        module_args={},
        templar=Templar(loader=DataLoader()),
        # Any interpreter will do: only the zip is taken from Ansible's wrapper.
        task_vars={"ansible_python_interpreter": "/usr/bin/python3"},
    )
    wrapper = built[0] if isinstance(built, tuple) else built.b_module_data
    archive, profile = ZIP_IN_BASE64.search(wrapper), PROFILE.search(wrapper)
    if archive is None:
        raise RefusalError("this ansible-core packages modules in a way that muster does not know")
    source = zipfile.ZipFile(io.BytesIO(base64.b64decode(archive[0])))
    own_file = [name for name in source.namelist() if not name.endswith("__init__.py")][-1]
    manifest = {
        "module": own_file.removesuffix(".py").replace("/", "."),
        "profile": profile and profile[1].decode(),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
        target.writestr("manifest.json", json.dumps(manifest))
        target.writestr("__main__.py", request["launcher"])
    return base64.b64encode(packed.getvalue()).decode()


def load_plugin(kind: str, name: str) -> Any:
    from ansible.plugins import loader

    try:
        return getattr(loader, f"{kind}_loader").get(name)
    except KeyError:
        return None


def plugin_file(request: Message) -> str | None:
    plugin = load_plugin(request["kind"], request["name"])
    return None if plugin is None else os.path.abspath(plugin._original_path)


def call_function(request: Message) -> Message | None:
    import jinja2

    if request["name"].rpartition(".")[2] in ("register_secret", "mask_secrets"):
        raise RefusalError("muster does not mask registered secrets; set no_log on the task")
    plugin = load_plugin(request["kind"], request["name"])
    if plugin is None:
        return None
    environment = jinja2.Environment()
    environment.filters["it"] = plugin.j2_function
    variables: Any = Variables([])
    context = environment.from_string("").new_context(variables, shared=True)
    subject, *arguments = decode(request["arguments"])
    options = decode(request["options"])
    return {"result": environment.call_filter("it", subject, arguments, options, context)}


def call_lookup(request: Message) -> Message | None:
    from ansible.parsing.dataloader import DataLoader
    from ansible.plugins.loader import lookup_loader
    from ansible.template import Templar

    variables, loader = Variables([]), DataLoader()
    loader.set_basedir(variables.get("playbook_dir", "."))
    templar = Templar(loader=loader, variables=variables)
    plugin = lookup_loader.get(request["name"], loader=loader, templar=templar)
    if plugin is None:
        return None
    terms, options = inert(decode(request["arguments"])), inert(decode(request["options"]))
    return {"result": plugin.run(terms, variables=variables, **options)}


OPERATIONS: dict[str, Callable[[Message], object]] = {
    operation.__name__: operation
    for operation in (
        start,
        add_folders,
        find_module,
        package_module,
        plugin_file,
        call_function,
        call_lookup,
    )
}


def perform(request: Message) -> Message:
    try:
        return {"value": encode(OPERATIONS[request["operation"]](request))}
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
        kind = type(error).__name__
        is_worded = isinstance(error, RefusalError) or kind.startswith("Ansible")
        return {"failure": str(error) if is_worded else f"{kind}: {error}"}


def serve() -> Message:
    """Performs requests until an answer to our own question arrives."""
    while line := REQUESTS.readline():
        message: Message = json.loads(line)
        if "operation" not in message:
            return message
        send(perform(message))
    raise SystemExit(0)


def ask(question: Message) -> Message:
    send(question)
    return serve()


try:
    send({"ready": True})
    serve()
except (KeyboardInterrupt, BrokenPipeError):
    raise SystemExit(1) from None
