int Doubled(int value);
