int SharedCores(int cores) { return cores - 1; }
