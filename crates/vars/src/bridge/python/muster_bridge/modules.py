"""Finding what a task's name means to ansible-core, and packing a Python module for a node."""

from __future__ import annotations

import base64
import io
import json
import re
import zipfile

from .channel import Message, RefusalError
from .values import encode

ZIP_IN_BASE64 = re.compile(rb"UEsDB[A-Za-z0-9+/=]{100,}")
PROFILE = re.compile(rb"\bprofile='(\w+)'")


def find_module(request: Message) -> object:
    """The action plugin that the name leads to, or else the module."""
    from ansible.plugins.loader import action_loader, module_loader

    name, collections = request["name"], request["collections"] or None
    module = module_loader.find_plugin_with_context(name, collection_list=collections)
    routed = module.action_plugin if module.resolved else None
    action = action_loader.find_plugin_with_context(routed or name, collection_list=collections)
    if action.resolved:
        return encode({"action": routed or name, "path": action.plugin_resolved_path})
    if not module.resolved:
        return None
    return encode({"path": module.plugin_resolved_path, "name": module.resolved_fqcn})


def node_pythons(_request: Message) -> object:
    from ansible.constants import config

    return encode(config.get_config_value("INTERPRETER_PYTHON_FALLBACK"))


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
