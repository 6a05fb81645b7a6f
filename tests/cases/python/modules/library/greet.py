#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.manners import polite

module = AnsibleModule(
    {"name": {"required": True}, "times": {"type": "int", "default": 1}, "key": {"no_log": True}},
    supports_check_mode=True,
)
if module.params["times"] < 0:
    raise ValueError("negative")
module.warn("mind the gap")
module.exit_json(
    changed=not module.check_mode,
    text=polite(module.params["name"]) * module.params["times"],
    echoed=module.params["key"],
)
