{beside_role_tasks: true}
