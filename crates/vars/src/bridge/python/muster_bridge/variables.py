"""A task's variables and the user's vaults, both of which stay in muster until they are read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from .channel import muster
from .values import decode, guarded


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
            answer = muster.ask({"variable": path})
            if "scope" in answer:
                self._known[name] = Variables(path)
            elif "value" in answer:
                self._known[name] = guarded(answer["value"])
        return self._known[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._removed.discard(name)
        self._known[name] = value

    def __delitem__(self, name: str) -> None:
        self._removed.add(name)

    def __iter__(self) -> Iterator[str]:
        names = decode(muster.ask({"names": self._path})["value"])
        return (name for name in dict.fromkeys([*names, *self._known]) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __or__(self, other: Mapping[str, Any]) -> Variables:
        both = self.copy()
        both.update(other)
        return both

    def __ror__(self, other: Mapping[str, Any]) -> Variables:
        return self | {name: value for name, value in other.items() if name not in self}

    def copy(self) -> Variables:
        duplicate = Variables(self._path)
        duplicate._known, duplicate._removed = dict(self._known), set(self._removed)
        return duplicate


def leave_vaults_to_muster() -> None:
    """Python gets no password, and muster learns which text it must keep out of its logs."""
    from ansible.parsing import vault

    def decrypt(_self: object, envelope: str | bytes, *_: object, **__: object) -> Any:
        text = envelope if isinstance(envelope, str) else bytes.decode(envelope)
        return decode(muster.ask({"vault": text})["value"])

    vault.VaultLib.decrypt = decrypt
    if hasattr(vault, "VaultSecretsContext"):
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(placeholder_secrets()))


def placeholder_secrets() -> list[tuple[str, Any]]:
    """Without any, Ansible gives up before it tries to decrypt."""
    from ansible.parsing.vault import VaultSecret

    return [("default", VaultSecret(b"unused"))]


def data_loader(base: str) -> Any:
    from ansible.parsing.dataloader import DataLoader

    loader = DataLoader()
    loader.set_basedir(base)
    loader.set_vault_secrets(placeholder_secrets())
    return loader
