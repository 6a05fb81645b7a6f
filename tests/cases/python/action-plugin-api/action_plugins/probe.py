import tempfile

from ansible import template
from ansible.errors import AnsibleActionFail, AnsibleActionSkip
from ansible.plugins.action import ActionBase

trusted = getattr(template, "trust_as_template", str)


class ActionModule(ActionBase):
    _VALID_ARGS = frozenset(["do", "value"])

    def run(self, tmp=None, task_vars=None):
        super().run(tmp, task_vars)
        return getattr(self, "do_" + self._task.args["do"])(task_vars, self._task.args.get("value"))

    def do_task(self, variables, value):
        task = self._task
        seen = {"value": value, "action": task.action, "tags": task.tags, "check": task.check_mode}
        seen["connection"] = self._connection.transport
        seen["other"] = variables["hostvars"]["b"]["inventory_hostname"]
        return {"seen": seen}

    def do_template(self, variables, value):
        self._templar.available_variables = dict(variables, extra="!")
        return {"text": self._templar.template(trusted("{{ greeting | upper }} {{ secret }}{{ extra }}"))}

    def do_rerender(self, variables, value):
        return {"text": self._templar.template(value)}

    def do_find(self, variables, value):
        with open(self._find_needle("files", "needle.txt")) as file:
            return {"found": [file.read(), self._task._role.get_name()]}

    def do_module(self, variables, value):
        arguments = {"_raw_params": "echo $WORD", "_uses_shell": True}
        result = self._execute_module("ansible.legacy.command", arguments, task_vars=variables)
        result["own"] = self._execute_module(module_args={"word": "mine"}, task_vars=variables)["said"]
        return result

    def do_transfer(self, variables, value):
        folder = self._make_tmp_path()
        path = self._transfer_data(self._connection._shell.join_path(folder, "x"), "there and back")
        self._fixup_perms2((folder, path))
        with tempfile.NamedTemporaryFile() as local:
            self._connection.fetch_file(path, local.name)
            with open(local.name) as file:
                return {"back": file.read(), "folder": folder}

    def do_command(self, variables, value):
        result = self._low_level_execute_command("cat; pwd; exit 3", in_data=b"in\n", chdir="/usr")
        return {"ran": [result["rc"], result["stdout_lines"]]}

    def do_facts(self, variables, value):
        return {"ansible_facts": {"learned": 5}}

    def do_refuse(self, variables, value):
        raise AnsibleActionFail("not today", result={"code": 7})

    def do_skip(self, variables, value):
        raise AnsibleActionSkip("nothing to do")
