"""Action plugins. Each call gets a forked process, as in Ansible, so that hosts run side by side."""

from __future__ import annotations

import json
import os
import random
import select
import signal
import socket
import threading
from typing import Any, NoReturn

from ansible.errors import (
    AnsibleAction,
    AnsibleActionFail,
    AnsibleActionSkip,
    AnsibleConnectionFailure,
)
from ansible.playbook.play_context import PlayContext
from ansible.plugins import loader as plugin_loaders
from ansible.template import Templar

from . import models, node
from .channel import Message, RefusalError, failure, muster
from .values import encode, guarded, release
from .variables import Variables, data_loader

node.connect_actions()

workers: set[int] = set()


def action_class(request: Message) -> Any:
    collections = request["collections"] or None
    found = plugin_loaders.action_loader.get(
        request["name"], collection_list=collections, class_only=True
    )
    if found is None:
        raise RefusalError("ansible-core does not find it")
    return found


def runs_once(request: Message) -> bool:
    return bool(getattr(action_class(request), "BYPASS_HOST_LOOP", False))


def fork_worker(request: Message) -> None:
    """muster sends the worker's socket and the file for what it prints, once we are ready."""
    # Imported here, it is shared by all workers.
    action_class(request)
    workers.difference_update([it for it in workers if os.waitpid(it, os.WNOHANG)[0]])
    muster.send({"ready": True})
    _, (conversation, printed), _, _ = socket.recv_fds(muster.socket, 1, 2)
    if (worker := os.fork()) == 0:
        become_worker(conversation, printed)
    workers.add(worker)
    os.close(conversation)
    os.close(printed)


def become_worker(conversation: int, printed: int) -> NoReturn:
    try:
        os.close(muster.socket.detach())
        muster.open(conversation)
        for stream in (1, 2):
            os.dup2(printed, stream)
        random.seed()
        # muster decides what Ctrl-C does to a running task.
        signal.signal(signal.SIGINT, lambda *_: None)
        threading.Thread(target=end_with_the_conversation, daemon=True).start()
        muster.serve()
    finally:
        # An ordinary exit would remove the temporary folder that all workers share.
        os._exit(0)


def end_with_the_conversation() -> None:
    """So a task's `timeout` ends a plugin, whatever it is doing."""
    hang_up = select.poll()
    hang_up.register(muster.socket, select.POLLRDHUP)
    hang_up.poll()
    os._exit(0)


def run_action(request: Message) -> object:
    about, target = guarded(request["task"]), guarded(request["target"])
    variables = Variables([])
    loader = data_loader(variables.get("playbook_dir", "."))
    about["search_path"] = variables.get("ansible_search_path", [])
    task = models.task(about, loader)
    play_context = PlayContext()
    for name, value in target.items():
        setattr(play_context, name, value)
    for name in ("check_mode", "diff", "no_log"):
        setattr(play_context, name, getattr(task, name))
    connection = node.Connection(play_context, target)
    action = plugin_loaders.action_loader.get(
        request["name"],
        task=task,
        connection=connection,
        play_context=play_context,
        loader=loader,
        templar=Templar(loader=loader, variables=variables),
        shared_loader_obj=plugin_loaders,
        collection_list=request["collections"] or None,
    )
    try:
        result, registered = run_in_context(action, variables)
        if task.diff:
            result["_ansible_shows_diff"] = True
        if not task.async_val:
            for folder in list(connection.temporary_folders):
                action._remove_tmp_path(folder)
    except AnsibleConnectionFailure as error:
        return encode({"unreachable": str(error)})
    finally:
        loader.cleanup_all_tmp_files()
    return encode({"result": result, "registered": registered})


def result_of(action: Any, variables: Variables) -> Any:
    try:
        result = action.run(task_vars=variables)
    except AnsibleConnectionFailure:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a plugin may raise anything
        return result_from(error, action._task.action)
    if not isinstance(result, dict):
        message = f"the action plugin '{action._task.action}' returned {type(result).__name__}"
        return {"failed": True, "msg": f"{message}, not a mapping"}
    return result


def result_from(error: BaseException, name: str) -> Message:
    carried = dict(error.result) if isinstance(error, AnsibleAction) else {}
    if isinstance(error, AnsibleActionSkip):
        return {**carried, "skipped": True, "msg": error.message}
    if isinstance(error, AnsibleAction) and not isinstance(error, AnsibleActionFail):
        return carried
    report = failure(error)
    if "traceback" not in report:
        return {"msg": report["failure"], **carried, "failed": True}
    message = f"the action plugin '{name}' crashed: {report['failure']}"
    return {"failed": True, "msg": message, "exception": report["traceback"] + report["failure"]}


def run_in_context(action: Any, variables: Variables) -> tuple[Message, Message]:
    """From 2.21 on, an action can set variables beside its result. They are given by their layer."""
    if release() < (2, 21):
        return result_of(action, variables), {}
    from ansible._internal import _task

    host = variables["inventory_hostname"]
    with _task.TaskContext.create(action._task, variables, host) as context:
        context.pending_changes = _task.PendingChanges()
        result = result_of(action, variables)
        # From 2.22 on it lists its secrets, and leaves hiding them to whoever shows the result.
        secrets = context.flush_new_secrets() if release() >= (2, 22) else ()
        if any(json.dumps(secret)[1:-1] in json.dumps(encode(result)) for secret in secrets):
            result["_ansible_no_log"] = True
        layers = context.pending_changes.register_host_variables
        return result, {layer.name: values for layer, values in layers.items()}
