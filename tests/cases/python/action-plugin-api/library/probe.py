from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"word": {}})
module.exit_json(said=module.params["word"])
