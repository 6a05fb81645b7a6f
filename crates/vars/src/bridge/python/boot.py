"""Starts the bridge from the sources that muster sends, so that no file has to be installed."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import json
import sys
from types import ModuleType


class Sources(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, by_module: dict[str, str]) -> None:
        self._by_module = by_module

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self._by_module:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package="." not in name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        exec(compile(self._by_module[name], f"<{name}>", "exec"), vars(module))


sys.meta_path.insert(0, Sources(json.loads(input())))
importlib.import_module("muster_bridge.controller").main()
