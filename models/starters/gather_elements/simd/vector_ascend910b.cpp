// gather_elements along the rows: y[r][c] = x[r][index[r][c]].
// Tiles take turns in two slots, each with flags of its own. The kernel needs no auto-sync, so on
// this chip a vector call that depends on the last one has a barrier in front of it.
#include "tiles.h"

__global__ __aicore__ void gather(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling)
{
    Operands op;
    op.Bind(x, index, y, tiling);
    const int32_t xColumns = op.t.xColumns;
    TPipe pipe;
    TBuf<TPosition::VECCALC> rows[2], indices[2], outs[2], scratch;
    pipe.InitBuffer(scratch, TILE * sizeof(int32_t));
    for (int32_t slot = 0; slot < 2; slot++) {
        pipe.InitBuffer(rows[slot], xColumns * sizeof(uint32_t));
        pipe.InitBuffer(indices[slot], TILE * sizeof(int32_t));
        pipe.InitBuffer(outs[slot], TILE * sizeof(uint32_t));
        // Both slots start free.
        SetFlag<HardEvent::V_MTE2>(slot);
        SetFlag<HardEvent::MTE3_V>(slot);
    }
    for (int64_t i = GetBlockIdx(), slot = 0; i < op.tiles; i += GetBlockNum(), slot = 1 - slot) {
        const Tile tile(op.t, i);
        const LocalTensor<uint32_t> row = rows[slot].Get<uint32_t>(), out = outs[slot].Get<uint32_t>();
        const LocalTensor<int32_t> chosen = indices[slot].Get<int32_t>(), offsets = scratch.Get<int32_t>();

        WaitFlag<HardEvent::V_MTE2>(slot);
        DataCopyPad(row, op.x[tile.row * xColumns], Words(xColumns), {});
        DataCopyPad(chosen, op.index[tile.start], Words(tile.count), {});
        SetFlag<HardEvent::MTE2_V>(slot);

        WaitFlag<HardEvent::MTE2_V>(slot);
        ShiftRight(offsets, chosen, 31, tile.count);  // -1 where an index counts from the end
        PipeBarrier<PIPE_V>();
        Muls(offsets, offsets, -xColumns, tile.count);
        PipeBarrier<PIPE_V>();
        Add(offsets, offsets, chosen, tile.count);
        PipeBarrier<PIPE_V>();
        Muls(offsets, offsets, 4, tile.count);  // Gather takes bytes
        PipeBarrier<PIPE_V>();
        WaitFlag<HardEvent::MTE3_V>(slot);
        Gather(out, row, offsets.ReinterpretCast<uint32_t>(), 0, tile.count);
        SetFlag<HardEvent::V_MTE2>(slot);
        SetFlag<HardEvent::V_MTE3>(slot);
        PipeBarrier<PIPE_V>();  // the next tile overwrites the offsets

        WaitFlag<HardEvent::V_MTE3>(slot);
        DataCopyPad(op.y[tile.start], out, Words(tile.count));
        SetFlag<HardEvent::MTE3_V>(slot);
    }
    // A flag that stayed set would mislead the next kernel.
    for (int32_t slot = 0; slot < 2; slot++) {
        WaitFlag<HardEvent::V_MTE2>(slot);
        WaitFlag<HardEvent::MTE3_V>(slot);
    }
}
