"""What muster may ask of the user's ansible-core."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import os
import warnings
from collections.abc import Callable

from .channel import HangUp, Message, RefusalError, muster
from .variables import leave_vaults_to_muster

#: Operations by their module, which is imported when one is first needed.
ELSEWHERE = {
    "modules": ("find_module", "node_pythons", "package_module"),
    "functions": ("plugin_file", "call_function", "fork_for_plugin", "call_lookup", "use_object"),
    "vars_plugins": ("run_vars_plugins",),
    "actions": ("runs_once", "fork_worker", "run_action"),
    "callbacks": ("listen",),
}


def start(request: Message) -> str:
    # Deprecations are meant for a plugin's author.
    os.environ["ANSIBLE_DEPRECATION_WARNINGS"] = "false"
    warnings.simplefilter("ignore")
    from ansible.plugins import loader
    from ansible.release import __version__

    if not hasattr(loader, "init_plugin_loader"):
        raise RefusalError(f"ansible-core {__version__} is older than 2.15")
    loader.init_plugin_loader()
    for folder in request["library"]:
        loader.module_loader.add_directory(folder)
    leave_vaults_to_muster()
    muster.time_limit = request["time_limit"]
    return str(__version__)


def add_folders(request: Message) -> None:
    from ansible.plugins.loader import add_all_plugin_dirs
    from ansible.utils.collection_loader import AnsibleCollectionConfig

    for folder in request["added"]:
        add_all_plugin_dirs(folder)
    AnsibleCollectionConfig.playbook_paths = request["all"]


def imported_later(module: str, name: str) -> Callable[[Message], object]:
    return lambda request: getattr(importlib.import_module(f"{__package__}.{module}"), name)(
        request
    )


def main() -> None:
    faulthandler.enable()
    # By default the collector would take a sixth of the time in which ansible-core is imported.
    gc.set_threshold(50_000)
    # Plugins may read, so the conversation moves off standard input.
    muster.open(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    muster.operations = {"start": start, "add_folders": add_folders}
    for module, names in ELSEWHERE.items():
        muster.operations |= {name: imported_later(module, name) for name in names}
    try:
        muster.send({"ready": True})
        muster.serve()
    except HangUp:
        pass
    except (KeyboardInterrupt, ConnectionError):
        raise SystemExit(1) from None
