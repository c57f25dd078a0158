int Doubled(int value) { return 2 * value; }
