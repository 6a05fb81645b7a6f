from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities, cache=True):
        names = [entity.name for entity in entities]
        if "a" in names:
            return {"on_host": [group.name for group in entities[0].groups if group.name != "all"]}
        return {"early": "plugin", "over_inventory": "plugin"} if "web" in names else {}
