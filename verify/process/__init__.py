"""Starting, watching and killing child processes."""
