"""Vars plugins, in the order and at the stages that ansible-core gives them."""

from __future__ import annotations

import datetime
import functools
from typing import Any

from ansible.inventory.group import Group
from ansible.inventory.host import Host
from ansible.plugins.loader import vars_loader
from ansible.vars import plugins as runner

from .channel import Message, failure
from .values import clean, encode, guarded, is_vault, tags_trust
from .variables import data_loader

#: Plugins keep what they have read in it.
shared_loader = functools.cache(data_loader)


def as_written(value: object) -> object:
    """A plugin's text may be a template, as that of `group_vars` may."""
    if is_vault(value):
        envelope = getattr(value, "_ciphertext", "")
        return {"vault": envelope if isinstance(envelope, str) else envelope.decode()}
    if isinstance(value, datetime.date):
        return {"timestamp": str(value)}
    if not isinstance(value, str):
        return None
    if tags_trust():
        from ansible.template import is_trusted_as_template

        is_trusted = is_trusted_as_template(value)
    else:
        is_trusted = not hasattr(value, "__UNSAFE__")
    return {"authored": clean(value)} if is_trusted else None


def entity(description: Message) -> Any:
    if description["groups"] is None:
        made = Group(description["name"])
    else:
        made = Host(description["name"])
        for name in description["groups"]:
            made.add_group(Group(name))
    made.vars.update(guarded(description["variables"]))
    return made


@functools.cache
def due_plugins(stage: str, _count: int) -> list[Any]:
    """Ansible's own walk over its plugins, stopped short of running any."""
    # It finds the plugins, and puts them in order, only if nothing has used their loader yet.
    vars_loader._clear_caches()
    due = []
    is_due = runner._plugin_should_run

    def note(plugin: Any, stage: str) -> bool:
        if is_due(plugin, stage):
            due.append(plugin)
        return False

    runner._plugin_should_run = note
    try:
        runner.get_vars_from_path(None, None, [], stage)
    finally:
        runner._plugin_should_run = is_due
    return due


def run_one(plugin: Any, folder: str, entities: list[Any]) -> Message | None:
    if plugin.ansible_name.removeprefix("ansible.builtin.") == "host_group_vars":
        return None
    try:
        given = plugin.get_vars(shared_loader("."), folder, entities)
        return {"file": plugin._original_path, "variables": encode(given or {}, as_written)}
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
        return {"file": plugin._original_path, **failure(error)}


def run_vars_plugins(request: Message) -> object:
    """What each plugin gives, weakest first. muster reads `host_group_vars` itself."""
    entities = [entity(it) for it in request["entities"]]
    plugins = due_plugins(request["stage"], request["count"])
    return [run_one(plugin, request["folder"], entities) for plugin in plugins]
