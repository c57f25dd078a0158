"""What a worker does: its open targets, the form of a task, and the shard."""
