"""Callback plugins. They have a process of their own, which muster feeds and never waits for."""

from __future__ import annotations

import os
import signal
import threading
import traceback
import uuid
from typing import Any

from ansible import constants, context
from ansible.executor.stats import AggregateStats
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.inventory.host import Host
from ansible.inventory.manager import InventoryManager
from ansible.playbook import Playbook
from ansible.playbook.included_file import IncludedFile
from ansible.playbook.play_context import PlayContext
from ansible.utils.context_objects import CLIArgs
from ansible.utils.display import Display
from ansible.vars.manager import VariableManager

from . import clock, models
from .channel import Message, muster
from .values import decode, guarded, release
from .variables import data_loader

#: The recap's counts, and what `AggregateStats` calls each.
COUNTS = {"unreachable": "dark", "failed": "failures"}
#: Tasks that hosts may still be running. Under `free` they can be far apart.
TASKS_KEPT = 4096


def result_object(host: Any, task: Any, result: Message) -> Any:
    if release() >= (2, 21):
        from ansible._internal import _task

        unified = _task.UnifiedTaskResult.from_action_result_dict(result)
        if "results" in result and task.loop:
            items = result.pop("results")
            unified = _task.UnifiedTaskResult.from_action_result_dict(result)
            unified.loop_results = list(map(type(unified).from_action_result_dict, items))
        return _task.HostTaskResult(host=host, task=task, utr=unified)
    from ansible.executor import task_result

    kind = getattr(task_result, "_RawTaskResult", task_result.TaskResult)
    return kind(host, task, result, task.dump_attrs())


class Listeners:
    """Each public method takes the event of its name."""

    def __init__(self, request: Message) -> None:
        options = decode(request["options"])
        context.CLIARGS = CLIArgs(options)
        Display().verbosity = options["verbosity"]
        self._loader = data_loader(request["folder"])
        self._inventory = InventoryManager(self._loader, parse=False)
        for group, hosts in decode(request["groups"]).items():
            self._inventory.add_group(group)
            for host in hosts:
                self._inventory.add_host(host, group)
        self._variables = VariableManager(self._loader, self._inventory)
        self._variables._extra_vars = guarded(request["extra_vars"])
        self._manager = self._load(request["stdout"])
        self._play: Any = None
        self._tasks: dict[str, Any] = {}

    def _load(self, stdout: str | None) -> Any:
        """Ansible's own rules choose the plugins; its queues and workers are not wanted."""
        manager = TaskQueueManager.__new__(TaskQueueManager)
        manager._stdout_callback = manager._stdout_callback_name = stdout or "default"
        manager._loader, manager._variable_manager = self._loader, self._variables
        manager._callback_plugins, manager._callback_lock = [], threading.Lock()
        manager._callbacks_loaded = manager._run_tree = False
        manager._run_additional_callbacks = True
        manager.load_callbacks()
        is_apart = not isinstance(manager._stdout_callback, str)
        self._plugins = [manager._stdout_callback] * is_apart + manager._callback_plugins
        if stdout is None:
            self._plugins.pop(0).disabled = True
        for plugin in self._plugins:
            clock.install_in(plugin)
        return manager

    def has_any(self) -> bool:
        return bool(self._plugins)

    def _tell(self, event: str, *arguments: object, **options: object) -> None:
        self._manager.send_callback(f"v2_{event}", *arguments, **options)

    def playbook(self, event: Message) -> None:
        playbook = Playbook(self._loader)
        playbook._file_name, playbook._basedir = event["file"], self._loader.get_basedir()
        self._tell("playbook_on_start", playbook)

    def play(self, event: Message) -> None:
        self._play = models.play(event["play"], self._loader, self._variables)
        for plugin in self._plugins:
            plugin.set_play_context(PlayContext())
        self._tell("playbook_on_play_start", self._play)

    def no_hosts_matched(self, _event: Message) -> None:
        self._tell("playbook_on_no_hosts_matched")

    def no_hosts_left(self, _event: Message) -> None:
        self._tell("playbook_on_no_hosts_remaining")

    def _host(self, name: str) -> Any:
        return self._inventory.hosts.get(name) or Host(name)

    def _task(self, about: Message) -> Any:
        task = models.task(about, self._loader)
        task._uuid = str(uuid.uuid4())
        task.get_play = lambda: self._play
        return task

    def task(self, event: Message) -> None:
        if event["id"] not in self._tasks:
            self._tasks[event["id"]] = self._task(event["task"])
        task = self._tasks[event["id"]]
        if len(self._tasks) > TASKS_KEPT:
            del self._tasks[next(iter(self._tasks))]
        if event["task"]["is_handler"]:
            self._tell("playbook_on_handler_task_start", task)
        else:
            self._tell("playbook_on_task_start", task, is_conditional=False)

    def notified(self, event: Message) -> None:
        self._tell("playbook_on_notify", self._task(event["task"]), self._host(event["host"]))

    def host(self, event: Message) -> None:
        self._tell("runner_on_start", self._host(event["host"]), self._tasks[event["id"]])

    def result(self, event: Message) -> None:
        task = self._tasks[event["id"]]
        task.delegate_to, task.no_log = event["delegate"], event["no_log"]
        host, result = self._host(event["host"]), event["result"]
        if event["has_diff"]:
            self._tell("on_file_diff", result_object(host, task, dict(result)))
        ignores = event["is_ignored"] or (None if task.ignore_errors is None else False)
        options = {"ignore_errors": ignores} if event["name"] == "on_failed" else {}
        self._tell(f"runner_{event['name']}", result_object(host, task, result), **options)

    def included(self, event: Message) -> None:
        task, item = self._tasks[event["id"]], event["label"]
        variables = {} if item is None else {"item": item, "ansible_loop_var": "item"}
        included = IncludedFile(event["what"], {}, variables, task)
        included._hosts = [self._host(name) for name in event["hosts"]]
        self._tell("playbook_on_include", included)

    def recap(self, event: Message) -> None:
        stats = AggregateStats()
        for host, counts in event["hosts"].items():
            stats.processed[host] = 1
            for name, count in counts.items():
                if count:
                    getattr(stats, COUNTS.get(name, name))[host] = count
        stats.custom = event["custom"]
        self._tell("playbook_on_stats", stats)


def listen(request: Message) -> None:
    """Says whether any plugin listens, and then takes events until muster hangs up."""
    # Events still come after the first Ctrl-C.
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, signal.SIG_DFL))
    constants.CALLBACKS_ENABLED = request["enabled"]
    listeners = Listeners(request)
    muster.send({"value": listeners.has_any()})
    try:
        while True:
            event = guarded(muster.receive())
            clock.clock.set(event["time"])
            getattr(listeners, event["event"])(event)
    except (Exception, SystemExit):  # noqa: BLE001 - nobody is left to read a reply
        traceback.print_exc()
        os._exit(1)
