#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

from ..module_utils.scales import weight

module = AnsibleModule({"text": {}})
module.exit_json(weight=weight(module.params["text"]))
