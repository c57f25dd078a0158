// How the work is cut up: x, index and y are dense matrices of 4-byte elements.
#pragma once
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t TILE = 128;  // in elements

struct GatherTiling {
    int64_t rows, xColumns, columns;
};

// Up to TILE elements of one row of index and y.
struct Tile {
    int64_t row, start;
    uint32_t count;

    __aicore__ Tile(const GatherTiling& t, int64_t number)
    {
        const int64_t perRow = (t.columns + TILE - 1) / TILE, column = number % perRow * TILE;
        row = number / perRow;
        start = row * t.columns + column;
        count = t.columns - column < TILE ? t.columns - column : TILE;
    }
};

__aicore__ inline DataCopyExtParams Words(uint32_t count) { return {1, count * 4, 0, 0, 0}; }

struct Operands {
    GatherTiling t;
    GlobalTensor<uint32_t> x, y;
    GlobalTensor<int32_t> index;
    int64_t tiles;

    __aicore__ void Bind(GM_ADDR xData, GM_ADDR indexData, GM_ADDR yData, GM_ADDR tiling)
    {
        GET_TILING_DATA_WITH_STRUCT(GatherTiling, given, tiling);
        t = given;
        x.SetGlobalBuffer((__gm__ uint32_t*)xData);
        index.SetGlobalBuffer((__gm__ int32_t*)indexData);
        y.SetGlobalBuffer((__gm__ uint32_t*)yData);
        tiles = t.rows * ((t.columns + TILE - 1) / TILE);
    }
};
