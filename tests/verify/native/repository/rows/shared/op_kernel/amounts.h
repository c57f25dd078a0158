constexpr int kFromSibling = 20;
