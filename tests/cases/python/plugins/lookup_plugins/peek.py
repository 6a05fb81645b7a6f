from ansible.plugins.lookup import LookupBase


class LookupModule(LookupBase):
    def run(self, terms, variables=None, suffix="", **kwargs):
        self._templar.available_variables = variables
        found = [self._templar.template(variables.get(term, "unset")) + suffix for term in terms]
        return [*found, variables["hostvars"]["b"]["inventory_hostname"]]
