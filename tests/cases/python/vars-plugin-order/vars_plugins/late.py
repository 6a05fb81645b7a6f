from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    REQUIRES_ENABLED = True

    def get_vars(self, loader, path, entities, cache=True):
        names = [entity.name for entity in entities]
        import inspect

        takes_trust = "trusted_as_template" in inspect.signature(loader.load_from_file).parameters
        options = {"trusted_as_template": True} if takes_trust else {}
        found = loader.load_from_file(path + "/site.vault", **options)
        return dict(found, late="plugin") if "web" in names else {}
