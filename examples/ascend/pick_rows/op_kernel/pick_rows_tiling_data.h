#pragma once
#include <stdint.h>

#define BY_THREADS 1
#define BY_TILES 2

struct PickRowsTilingData {
  int64_t picks, picksPerCore, rowLength, tileLength;
};
