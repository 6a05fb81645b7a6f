plugin_routing:
  modules:
    old_weigh: {redirect: acme.tools.weigh}
