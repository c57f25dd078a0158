"""One node of any op: its sizes, layouts, indices and values."""
