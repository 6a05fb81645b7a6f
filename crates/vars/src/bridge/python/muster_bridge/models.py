"""Ansible's objects for a task and a play, filled in from what muster says of its own."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from ansible.playbook.handler import Handler
from ansible.playbook.play import Play
from ansible.playbook.role import Role
from ansible.playbook.task import Task
from ansible.playbook.task_include import TaskInclude

from .channel import Message


class Described:
    """Answers from `about` where Ansible would look at parents that muster does not build."""

    about: Message

    def get_path(self) -> str:
        return f"{self.about['file']}:{self.about['line']}"

    def get_name(self, include_role_fqcn: bool = True) -> str:
        return str(self.about["title"])

    def get_search_path(self) -> list[str]:
        return list(self.about["search_path"])

    def get_dep_chain(self) -> list[Any] | None:
        role = getattr(self, "_role", None)
        return role and [role]

    def copy(self, *arguments: object, **options: object) -> Any:
        duplicate = super().copy(*arguments, **options)  # type: ignore[misc]
        duplicate.about = self.about
        return duplicate


class DescribedTask(Described, Task):  # type: ignore[misc]
    pass


class DescribedHandler(Described, Handler):  # type: ignore[misc]
    pass


class DescribedInclude(Described, TaskInclude):  # type: ignore[misc]
    pass


class DescribedPlay(Described, Play):  # type: ignore[misc]
    pass


def settle(made: Any, about: Message, loader: Any) -> Any:
    made.about, made._loader = about, loader
    for name, value in about["keywords"].items():
        setattr(made, name, value)
    made._finalized = made._squashed = True
    return made


def role(about: Message) -> Any:
    made = Role()
    made._role_name, made._role_path = about["name"], about["path"]
    made._role_collection = about["collection"]
    made._metadata = SimpleNamespace(allow_duplicates=False, dependencies=[], collections=[])
    return made


def task(about: Message, loader: Any) -> Any:
    kind = DescribedHandler if about["is_handler"] else DescribedTask
    made = settle((DescribedInclude if about["is_include"] else kind)(), about, loader)
    made._role = about["role"] and role(about["role"])
    # It became a property in 2.19.
    field = "_resolved_action" if hasattr(made, "_resolved_action") else "resolved_action"
    setattr(made, field, about["resolved_action"])
    return made


def play(about: Message, loader: Any, variable_manager: Any) -> Any:
    made = settle(DescribedPlay(), about, loader)
    made._variable_manager = variable_manager
    return made
