{beside_tasks: true, winner: tasks}
