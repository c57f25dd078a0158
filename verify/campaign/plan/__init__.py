"""Which cases run, and in what order: spans, the plan of each shard, and steering."""
