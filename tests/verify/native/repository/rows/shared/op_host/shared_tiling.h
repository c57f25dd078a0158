int SharedCores(int cores);
