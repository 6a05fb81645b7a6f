from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        names = [entity.name for entity in entities]
        return {"from_role": "plugin"} if "all" in names else {}
