"""The node as an action plugin sees it. Every use becomes a job on muster's own connection."""

from __future__ import annotations

import os
import shlex
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.plugins.loader import module_loader

from .channel import Message, muster
from .values import encode, guarded

#: What `file` looks at to tell a binary file from text.
PEEK_SIZE = 8192


def call(kind: str, **details: object) -> Any:
    answer = muster.ask({"node": encode({"kind": kind, **details})})
    if "unreachable" in answer:
        raise AnsibleConnectionFailure(answer["unreachable"])
    return guarded(answer["value"])


def must_succeed(result: Message) -> Message:
    if result.get("failed"):
        raise AnsibleError(result.get("stderr") or result["msg"])
    return result


class Connection(ConnectionBase):  # type: ignore[misc]
    """muster applies `become`, so Ansible's own plugin for it stays unset."""

    transport = "ssh"

    def __init__(self, play_context: Any, about: Message) -> None:
        self._load_name = self.transport = about["connection"]
        super().__init__(play_context, None)
        self._shell.set_options()
        self._remote_is_local = self.transport == "local"
        self._options = {"host": about["remote_addr"], "remote_user": about["remote_user"]}
        self._connected = True
        #: They belong to the task's user; any other file is moved as the login user.
        self.temporary_folders: list[str] = []

    def get_option(self, option: str, hostvars: object = None) -> Any:
        return self._options[option]

    def _connect(self) -> Connection:
        return self

    def close(self) -> None:
        pass

    def reset(self) -> None:
        call("reset")

    def run(self, line: str, stdin: object = None, escalates: bool = True) -> Message:
        result: Message = call("command", line=line, stdin=stdin, escalates=escalates)
        return result

    def exec_command(
        self, cmd: str, in_data: bytes | None = None, sudoable: bool = True
    ) -> tuple[int, bytes, bytes]:
        """Ansible puts `sudo` into the command before it comes here, so this never escalates."""
        result = self.run(cmd, in_data, escalates=False)
        stdout, stderr = (str.encode(result[it], errors="surrogateescape") for it in STREAMS)
        return result["rc"], stdout, stderr

    def put_file(self, in_path: str, out_path: str) -> None:
        self._move("put", os.path.abspath(in_path), out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        self._move("fetch", os.path.abspath(out_path), in_path)

    def _move(self, kind: str, local: str, remote: str) -> None:
        escalates = os.fsdecode(remote).startswith(tuple(self.temporary_folders))
        must_succeed(call(kind, local=local, remote=remote, escalates=escalates))


STREAMS = ("stdout", "stderr")


def with_lines(result: Message) -> Message:
    for stream in STREAMS:
        if isinstance(result.get(stream), str):
            result.setdefault(f"{stream}_lines", result[stream].splitlines())
    return result


class OnMuster:
    """The methods of `ActionBase` that would build a module's wrapper or a `sudo` command."""

    _task: Any
    _connection: Connection
    _play_context: Any
    _cleanup_remote_tmp: bool

    def _execute_module(
        self,
        module_name: str | None = None,
        module_args: Message | None = None,
        tmp: object = None,
        task_vars: object = None,
        persist_files: bool = False,
        delete_remote_tmp: object = None,
        wrap_async: bool = False,
        ignore_unknown_opts: bool = False,
    ) -> Message:
        name = module_name or self._task.action
        arguments = dict(self._task.args if module_args is None else module_args)
        found = module_loader.find_plugin_with_context(name, collection_list=self._task.collections)
        if found.resolved_fqcn == "ansible.builtin.file" and arguments.pop("_diff_peek", False):
            return peek(self._connection, arguments["path"])
        if found.resolved_fqcn in ("ansible.builtin.copy", "ansible.builtin.file"):
            name_the_file(self._connection, arguments)
        environment: Message = {}
        self._compute_environment_string(environment)  # type: ignore[attr-defined]
        result = call(
            "module",
            name=found.resolved_fqcn or name,
            path=found.plugin_resolved_path,
            arguments=arguments,
            drops_unknown=ignore_unknown_opts,
            check_mode=bool(self._task.check_mode),
            # Ansible's `copy` leaves the diff to its action.
            diff=bool(self._task.diff) and found.resolved_fqcn != "ansible.builtin.copy",
            environment={str(name): str(value) for name, value in environment.items()},
            is_async=bool(wrap_async),
        )
        return with_lines(result)

    def _low_level_execute_command(
        self,
        cmd: str,
        sudoable: bool = True,
        in_data: bytes | None = None,
        executable: str | None = None,
        encoding_errors: object = None,
        chdir: str | None = None,
        process_result: object = None,
    ) -> Message:
        line = f"cd {shlex.quote(chdir)} && {cmd}" if chdir else cmd
        if executable:
            line = f"{executable} -c {shlex.quote(line)}"
        result = self._connection.run(line, in_data, sudoable)
        return with_lines({field: result[field] for field in ("rc", *STREAMS)})

    def _make_tmp_path(self, remote_user: object = None) -> str:
        folder = must_succeed(call("temporary_folder"))["path"] + "/"
        self._connection.temporary_folders.append(folder)
        self._connection._shell.tmpdir = folder
        self._cleanup_remote_tmp = True
        return str(folder)

    def _remove_tmp_path(self, tmp_path: str | None, force: bool = False) -> None:
        folder = tmp_path or self._connection._shell.tmpdir
        if folder in self._connection.temporary_folders:
            self._connection.temporary_folders.remove(folder)
            self._connection._shell.tmpdir = None
            must_succeed(self._connection.run(f"rm -rf -- {shlex.quote(folder)}"))

    def _fixup_perms2(
        self, remote_paths: list[str], remote_user: object = None, execute: bool = True
    ) -> list[str]:
        """Temporary files are the task's user's already, and come executable."""
        return remote_paths

    def _remote_expand_user(self, path: str, sudoable: bool = True, pathsep: object = None) -> str:
        if not path.startswith("~"):
            return path
        home, slash, rest = path.partition("/")
        line = self._connection._shell.expand_user(home)
        return str(self._connection.run(line, None, sudoable)["stdout"].strip() + slash + rest)


def peek(connection: Connection, path: str) -> Message:
    """What `file` tells an action that is about to show a diff."""
    quoted = shlex.quote(path)
    result = connection.run(f"test -f {quoted} && wc -c <{quoted} && head -c {PEEK_SIZE} {quoted}")
    if result["rc"] != 0:
        return {"state": "absent"}
    size, _, start = result["stdout"].partition("\n")
    return {"state": "file", "size": int(size), "appears_binary": "\0" in start}


def name_the_file(connection: Connection, arguments: Message) -> None:
    """`copy` and `file` take a folder, with the name for the file in it, from an action alone."""
    name = arguments.pop("_original_basename", None)
    key = "dest" if "dest" in arguments else "path"
    if name and connection.run(f"test -d {shlex.quote(arguments[key])}")["rc"] == 0:
        arguments[key] = os.path.join(arguments[key], name)
    elif name and arguments[key].endswith("/"):
        arguments[key] += name


def connect_actions() -> None:
    for name, method in vars(OnMuster).items():
        if callable(method):
            setattr(ActionBase, name, method)
