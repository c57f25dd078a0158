constexpr int kFromInc = 100;
