// gather_elements along the rows: y[r][c] = x[r][index[r][c]].
// A vector function works in registers, between queues of two buffers.
#include "tiles.h"

constexpr uint32_t LANES = 64;

__simd_vf__ inline void Pick(__ubuf__ uint32_t* out, __ubuf__ uint32_t* row, __ubuf__ int32_t* chosen,
                             int32_t xColumns, uint32_t count)
{
    Reg::RegTensor<int32_t> given, wrapped;
    Reg::RegTensor<uint32_t> values;
    const uint16_t repeats = (count + LANES - 1) / LANES;
    for (uint16_t i = 0; i < repeats; i++) {
        Reg::MaskReg live = Reg::UpdateMask<int32_t>(count), negative;  // takes LANES off the count
        Reg::LoadAlign(given, chosen + i * LANES);
        Reg::Compares<int32_t, CMPMODE::LT>(negative, given, 0, live);
        Reg::Adds(wrapped, given, xColumns, live);
        Reg::Select(wrapped, wrapped, given, negative);
        Reg::Gather(values, row, (Reg::RegTensor<uint32_t>&)wrapped, live);
        Reg::StoreAlign(out + i * LANES, values, live);
    }
}

template <typename T>
__aicore__ inline __ubuf__ T* Address(const LocalTensor<T>& tensor) { return (__ubuf__ T*)tensor.GetPhyAddr(); }

__global__ __aicore__ void gather(GM_ADDR x, GM_ADDR index, GM_ADDR y, GM_ADDR tiling)
{
    Operands op;
    op.Bind(x, index, y, tiling);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> rowQueue, indexQueue;
    TQue<TPosition::VECOUT, 1> outQueue;
    pipe.InitBuffer(rowQueue, 2, op.t.xColumns * sizeof(uint32_t));
    pipe.InitBuffer(indexQueue, 2, TILE * sizeof(int32_t));
    pipe.InitBuffer(outQueue, 2, TILE * sizeof(uint32_t));
    for (int64_t i = GetBlockIdx(); i < op.tiles; i += GetBlockNum()) {
        const Tile tile(op.t, i);
        LocalTensor<uint32_t> row = rowQueue.AllocTensor<uint32_t>();
        DataCopyPad(row, op.x[tile.row * op.t.xColumns], Words(op.t.xColumns), {});
        rowQueue.EnQue(row);
        LocalTensor<int32_t> chosen = indexQueue.AllocTensor<int32_t>();
        DataCopyPad(chosen, op.index[tile.start], Words(tile.count), {});
        indexQueue.EnQue(chosen);

        row = rowQueue.DeQue<uint32_t>();
        chosen = indexQueue.DeQue<int32_t>();
        LocalTensor<uint32_t> out = outQueue.AllocTensor<uint32_t>();
        asc_vf_call<Pick>(Address(out), Address(row), Address(chosen), op.t.xColumns, tile.count);
        rowQueue.FreeTensor(row);
        indexQueue.FreeTensor(chosen);
        outQueue.EnQue(out);

        out = outQueue.DeQue<uint32_t>();
        DataCopyPad(op.y[tile.start], out, Words(tile.count));
        outQueue.FreeTensor(out);
    }
}
