// gather_elements along the rows: y[r][c] = x[r][index[r][c]].
// Queues of two buffers let the next tile come in while this one is worked on and the last goes out.
#include "tiles.h"

class RowGather : public Operands {
public:
    __aicore__ void Run()
    {
        pipe.InitBuffer(rowQueue, 2, t.xColumns * sizeof(uint32_t));
        pipe.InitBuffer(indexQueue, 2, TILE * sizeof(int32_t));
        pipe.InitBuffer(outQueue, 2, TILE * sizeof(uint32_t));
        pipe.InitBuffer(scratch, TILE * sizeof(int32_t));
        const int64_t first = GetBlockIdx(), step = GetBlockNum();
        if (first < tiles) {
            CopyIn(Tile(t, first));
        }
        for (int64_t i = first; i < tiles; i += step) {
            if (i + step < tiles) {
                CopyIn(Tile(t, i + step));
            }
            Compute(Tile(t, i));
            CopyOut(Tile(t, i));
        }
    }

private:
    __aicore__ void CopyIn(Tile tile)
    {
        LocalTensor<uint32_t> row = rowQueue.AllocTensor<uint32_t>();
        DataCopyPad(row, x[tile.row * t.xColumns], Words(t.xColumns), {});
        rowQueue.EnQue(row);
        LocalTensor<int32_t> chosen = indexQueue.AllocTensor<int32_t>();
        DataCopyPad(chosen, index[tile.start], Words(tile.count), {});
        indexQueue.EnQue(chosen);
    }

    __aicore__ void Compute(Tile tile)
    {
        const LocalTensor<int32_t> offsets = scratch.Get<int32_t>();
        LocalTensor<int32_t> chosen = indexQueue.DeQue<int32_t>();
        ShiftRight(offsets, chosen, 31, tile.count);  // -1 where an index counts from the end
        Muls(offsets, offsets, -int32_t(t.xColumns), tile.count);
        Add(offsets, offsets, chosen, tile.count);
        indexQueue.FreeTensor(chosen);
        Muls(offsets, offsets, 4, tile.count);  // Gather takes bytes
        LocalTensor<uint32_t> row = rowQueue.DeQue<uint32_t>();
        LocalTensor<uint32_t> out = outQueue.AllocTensor<uint32_t>();
        Gather(out, row, offsets.ReinterpretCast<uint32_t>(), 0, tile.count);
        rowQueue.FreeTensor(row);
        outQueue.EnQue(out);
    }

    __aicore__ void CopyOut(Tile tile)
    {
        LocalTensor<uint32_t> out = outQueue.DeQue<uint32_t>();
        DataCopyPad(y[tile.start], out, Words(tile.count));
        outQueue.FreeTensor(out);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 2> rowQueue, indexQueue;
    TQue<TPosition::VECOUT, 2> outQueue;
    TBuf<TPosition::VECCALC> scratch;
};

__global__ __aicore__ void gather(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling)
{
    RowGather op;
    op.Bind(x, index, y, tiling);
    op.Run();
}
