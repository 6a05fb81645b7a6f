from ansible.plugins.action.copy import ActionModule as Copy


class ActionModule(Copy):
    pass
