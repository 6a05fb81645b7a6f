"""Action plugins. Each call gets a forked process, as in Ansible, so that hosts run side by side."""

from __future__ import annotations

import json
from typing import Any

from ansible.errors import (
    AnsibleAction,
    AnsibleActionFail,
    AnsibleActionSkip,
    AnsibleConnectionFailure,
)
from ansible.playbook.play_context import PlayContext
from ansible.plugins import loader as plugin_loaders
from ansible.template import Templar

from . import models, node, workers
from .channel import Message, RefusalError, failure
from .values import encode, guarded, release
from .variables import Variables, data_loader

node.connect_actions()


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
    # Imported here, it is shared by all workers.
    action_class(request)
    workers.fork()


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
