// Each mode has one fault if `wrong` is set, and is its correct twin if not. "@name." marks a line.
// x and y hold 64 words.
#include "kernel_operator.h"
using namespace AscendC;

enum Mode {
    CopyThrough, Reversed, Chain, SetTooEarly, OtherBuffer, Refill, Reload, TwoReaders, Barrier, TwoCopiesIn,
    ClearThenAdd, CopiesOut, Duplicates, EqualStores, VectorPair, ScalarRead, RawRead, GlobalStore, LeansOnAutoSync,
    ScalarWait, ScalarStore, ThreadsRead, ThreadsWrite, Locked, QueueIn, QueueBack, QueueScalar, InPlace, Pooled,
    NoSet, EarlyWait, LeftSet, SetTwice, BadId, Fetched, Overfull, DoubleFree, Foreign, LeftQueued, LockTwice,
    UbOffset, ManyRows, PartElement, WidePad, BackwardGap, Overlap, OneLine, Flushed, Cached, SomeCores, LeftOut, Bound,
    NoBound, SimtRoom, Excess, UserSpace, StoreThenLoad, SameRegister, LoadTail, CalledDirectly,
    StoredAgain, Counted
};
using Event = HardEvent;
using Words = LocalTensor<int32_t>;

template <Event E> __aicore__ inline void Flag(int id = 0) { SetFlag<E>(id), WaitFlag<E>(id); }
__aicore__ inline void All() { PipeBarrier<PIPE_ALL>(); }

__simt_vf__ LAUNCH_BOUND(64) inline void Move(__ubuf__ int32_t* to, __ubuf__ int32_t* from) {
    to[threadIdx.x] = from[threadIdx.x];  // @move.
}
template <class T> constexpr uint32_t kBound = 25 * sizeof(T);
template <class T> __simt_vf__ __launch_bounds__(kBound<T>) inline void Bounded() {}
__simt_vf__ inline void Unbounded() {}

template <class T> __simd_vf__ inline void Peek(__ubuf__ T* from) { volatile T seen = *from; }  // @peek.

__aicore__ inline int32_t* At(const Words& tensor) { return (__ubuf__ int32_t*)tensor.GetPhyAddr(); }

__global__ __aicore__ void pipes(GM_ADDR xData, GM_ADDR yData, int32_t wrong, GM_ADDR workspace, GM_ADDR) {
    TPipe pipe;
    TBuf<> first, second;
    TQue<TPosition::VECIN, 1> in, other;
    TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> through;
    pipe.InitBuffer(first, 512), pipe.InitBuffer(second, 512);
    pipe.InitBuffer(in, 2, 256), pipe.InitBuffer(other, 1, 256), pipe.InitBuffer(through, 1, 256);
    const Words a = first.Get<int32_t>(), b = second.Get<int32_t>();
    GlobalTensor<int32_t> x, y;
    x.SetGlobalBuffer((int32_t*)xData), y.SetGlobalBuffer((int32_t*)yData);
    const bool right = !wrong;
    volatile int32_t seen;
    const auto load = [&](const Words& to) __attribute__((always_inline)) { DataCopy(to, x, 64); };  // @load.
    const auto store = [&](const Words& from) __attribute__((always_inline)) { DataCopy(y, from, 64); };  // @store.
    const auto vector = [&](const Words& to, const Words& from) __attribute__((always_inline)) {
        DataCopy(to, from, 64);  // @vector.
    };

    switch (sp_tiling_key) {
    case Counted:
        load(a), All(), ClearSpr<SpecialPurposeReg::AR>(), vector(b, a);
        if (right) GetSpr<SpecialPurposeReg::AR>();
        store(b);
        break;
    case CopyThrough: load(a); if (right) Flag<Event::MTE2_MTE3>(); store(a); break;
    case Reversed: load(a), right ? Flag<Event::MTE2_V>() : Flag<Event::V_MTE2>(), vector(b, a); break;
    case Chain: load(a), Flag<Event::MTE2_V>(); if (right) Flag<Event::V_MTE3>(); store(a); break;
    case SetTooEarly:
        if (right) load(a);
        SetFlag<Event::MTE2_V>(1);
        if (wrong) load(a);
        WaitFlag<Event::MTE2_V>(1), vector(b, a);
        break;
    case OtherBuffer: load(a), Flag<Event::MTE2_V>(), load(a[64]), vector(b, a[wrong ? 8 : 0]); break;
    case Refill: load(a), Flag<Event::MTE2_MTE3>(), store(a), PipeBarrier<PIPE_MTE2>(); if (right) Flag<Event::MTE3_MTE2>(); load(a); break;
    case Reload:
        load(a), All(), store(a);
        if (right) Flag<Event::MTE3_MTE2>();
        DataCopy(b, y, 64);  // @reload.
        break;
    case TwoReaders:
        load(a), All(), store(a), vector(b, a), seen = a(0), Flag<Event::V_MTE2>();
        if (right) Flag<Event::MTE3_MTE2>();
        load(a);
        break;
    case Barrier: load(a), right ? All() : PipeBarrier<PIPE_MTE2>(), store(a); break;
    case TwoCopiesIn:
        DataCopy(a, y, 64);  // @earlier.
        if (right) PipeBarrier<PIPE_MTE2>();
        load(a);
        break;
    case ClearThenAdd:
        load(a), All(), store(a), SetAtomicAdd<int32_t>();
        if (right) PipeBarrier<PIPE_MTE3>();
        DataCopy(y, a, 64);  // @add.
        DataCopy(y, a, 64), SetAtomicNone();
        break;
    case CopiesOut:
        load(a), All(), store(a);
        if (right) PipeBarrier<PIPE_MTE3>();
        DataCopy(y, a[8], 8);  // @again.
        break;
    case Duplicates: load(a), All(); for (int i = 0; i < 8; i++) DataCopy(y[i / 2 * 16], a[8 * i], 16 - i / 7 * 8); break;
    case EqualStores: load(a), All(), store(a), DataCopy(y, a[wrong * 8], 8); break;  // @equal.
    case StoredAgain:  // The single byte makes the checks follow each byte.
        load(a), All(), ((int8_t*)At(a))[0] = 9, vector(b, a), At(a)[2] = 3 + (wrong << 24);  // @anew.
        break;
    case VectorPair: load(a), All(), vector(b, a); if (right) PipeBarrier<PIPE_V>(); vector(a[64], b); break;
    case ScalarRead: load(a); if (right) Flag<Event::MTE2_S>(); seen = a.GetValue(3); break;  // @get.
    case RawRead: load(a); if (right) Flag<Event::MTE2_S>(); seen = ((int32_t*)a.GetPhyAddr())[3]; break;  // @raw.
    case GlobalStore: load(a), All(), store(a); if (right) Flag<Event::MTE3_S>(); y.SetValue(1, -5); break;  // @set.
    case LeansOnAutoSync: load(a), load(b); if (right) seen = a.GetValue(0); store(b); break;
    case ScalarWait: load(a), right ? Flag<Event::MTE2_S>() : Flag<Event::MTE2_V>(), store(a); break;
    case ScalarStore: load(a), All(), ((int32_t*)a.GetPhyAddr())[1] = 7; if (right) Flag<Event::S_MTE3>(); store(a); break;  // @poke.
    case ThreadsRead: load(a); if (right) Flag<Event::MTE2_V>(); asc_vf_call<Move>(dim3(64), At(b), At(a)); break;
    case ThreadsWrite:
        load(a), All(), asc_vf_call<Move>(dim3(64), At(b), At(a));
        if (right) Flag<Event::V_MTE3>();
        store(b);
        break;
    case Locked:
        Mutex::Lock<PIPE_MTE2>(3), load(a), Mutex::Unlock<PIPE_MTE2>(3);
        Mutex::Lock<PIPE_MTE3>(3 + wrong), store(a), Mutex::Unlock<PIPE_MTE3>(3 + wrong);
        break;
    case QueueIn: {
        const Words tile = wrong ? in.AllocTensor<int32_t>() : through.AllocTensor<int32_t>();
        load(tile);
        wrong ? in.EnQue(tile) : through.EnQue(tile);
        store(wrong ? in.DeQue<int32_t>() : through.DeQue<int32_t>());
        break;
    }
    case QueueBack:
        for (int i = 0; i < 3; i++) {
            const Words tile = in.AllocTensor<int32_t>();
            load(tile), in.EnQue(tile), in.DeQue<int32_t>();
            if (wrong) in.FreeTensor(tile);
            vector(b, tile);
            if (right) in.FreeTensor(tile);
        }
        break;
    case QueueScalar: {
        const Words tile = in.AllocTensor<int32_t>();
        load(tile), in.EnQue(tile), in.DeQue<int32_t>();
        if (right) Flag<Event::V_S>();
        seen = tile.GetValue(0);  // @dequeued.
        break;
    }
    case InPlace: {
        TQue<TPosition::VECIN, 0> queue;
        Words tile;
        pipe.InitBuffer(queue, 1, 256), queue.AllocTensor(tile), load(tile), queue.EnQue(tile);
        if (right) queue.DeQue(tile);
        vector(b, tile), queue.FreeTensor(tile);
        break;
    }
    case Pooled: {
        TBufPool<TPosition::VECCALC> pool, twin;
        TBuf<> mine, same;
        pipe.InitBufPool(pool, 256), pipe.InitBufPool(twin, 256, pool);
        pool.InitBuffer(mine, 256), load(mine.Get<int32_t>());
        if (right) pool.Reset();
        twin.InitBuffer(same, 256), store(same.Get<int32_t>());
        break;
    }

    case NoSet: if (right) SetFlag<Event::MTE2_V>(2); WaitFlag<Event::MTE2_V>(2); break;  // @noset.
    case EarlyWait:
        WaitFlag<Event::V_MTE2>(0);  // @early.
        if (wrong) load(a);
        SetFlag<Event::V_MTE2>(0);
        break;
    case LeftSet: SetFlag<Event::V_S>(1); if (right) WaitFlag<Event::V_S>(1); break;  // @left.
    case SetTwice: SetFlag<Event::V_S>(0), SetFlag<Event::V_S>(right), WaitFlag<Event::V_S>(0), WaitFlag<Event::V_S>(right); break;  // @twice.
    case BadId: SetFlag<Event::V_S>(7 + wrong), WaitFlag<Event::V_S>(7 + wrong); break;  // @id.
    case Fetched: {
        const TEventID one = wrong ? pipe.FetchEventID(Event::V_S) : pipe.AllocEventID<Event::V_S>();
        const TEventID two = pipe.FetchEventID<Event::V_S>();
        SetFlag<Event::V_S>(one), SetFlag<Event::V_S>(two), WaitFlag<Event::V_S>(one), WaitFlag<Event::V_S>(two);  // @fetched.
        break;
    }
    case Overfull:
        for (int i = 0; i < 2; i++) {
            in.EnQue(in.AllocTensor<int32_t>());  // @overfull.
            if (right) in.DeQue<int32_t>();
        }
        break;
    case DoubleFree: {
        const Words tile = in.AllocTensor<int32_t>();
        for (int i = 0; i <= wrong; i++) in.FreeTensor(tile);  // @free.
        break;
    }
    case Foreign: (wrong ? other : in).FreeTensor(in.AllocTensor<int32_t>()); break;  // @foreign.
    case LeftQueued: in.EnQue(in.AllocTensor<int32_t>()); if (right) in.DeQue<int32_t>(); break;  // @queued.
    case LockTwice: Mutex::Lock<PIPE_V>(0), Mutex::Lock<PIPE_MTE3>(right); break;  // @lock.

    case UbOffset: load(a[8 - wrong]); break;
    case ManyRows: {
        TBuf<> big;
        pipe.InitBuffer(big, 4096 * 32);
        DataCopyPad(big.Get<uint8_t>(), GlobalTensor<uint8_t>(x.ReinterpretCast<uint8_t>()), {1, 1, 0, 0, 0}, {}), All();
        GlobalTensor<int32_t> scratch;
        scratch.SetGlobalBuffer((int32_t*)workspace);
        DataCopy(scratch, big.Get<int32_t>(), DataCopyParams(4095 + wrong, 1, 0, 0));  // @rows.
        break;
    }
    case PartElement: DataCopyPad(a, x, {1, 8u + wrong, 0, 0, 0}, {}); break;  // @part.
    case WidePad: DataCopyPad(a, x, {1, 8, 0, 0, 0}, {true, 0, uint8_t(8 + wrong), 0}); break;  // @pad.
    case BackwardGap: DataCopyPad(a, x[8], {2, 8, -8 - 4 * wrong, 0, 0}, {}); break;  // @gap.
    case Overlap: load(a), All(), vector(a[wrong ? 8 : 64], a); break;

    case OneLine: y.SetValue(GetBlockIdx() * (16 - wrong), 1); break;  // @line.
    case Flushed:
        for (int turn = 0; turn < 2; turn++) {
            if (turn == GetBlockIdx()) y(turn) = 1;  // @turn.
            if (right) DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(y);
            SyncAll();
        }
        break;
    case Cached:
        y.SetValue(0, 1);  // @cached.
        if (right) DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(x);
        Flag<Event::S_MTE2>(), DataCopy(a, y, 8);  // @bypass.
        break;
    case SomeCores:
        if (GetBlockIdx() == 0) load(a), All(), store(a);
        if (GetBlockIdx() < 2) SyncAll(x, b, 2 + wrong);  // @some.
        if (GetBlockIdx() == 1) DataCopy(a, y, 64);
        if (right) SyncAll();
        break;
    case LeftOut:
        if (GetBlockIdx() == 1 + wrong) load(a), All(), store(a);
        if (GetBlockIdx() < 2) SyncAll(x, b, 2);
        if (GetBlockIdx() == 0) DataCopy(a, y, 64);  // @outsider.
        break;
    case Bound: asc_vf_call<Bounded<int32_t>>(dim3(100 + wrong)); break;  // @bound.
    case NoBound: asc_vf_call<Unbounded>(dim3(1024 + wrong)); break;  // @unbounded.
    case SimtRoom:
    case Excess:
        pipe.InitBuffer(first, 215 * 1024 + (wrong && TILING_KEY_IS(SimtRoom)));
        asc_vf_call<Unbounded>(dim3(1));  // @room.
        if (TILING_KEY_IS(Excess)) first.Get<int8_t>()(214 * 1024 - 1 + wrong) = 1;
        break;
    case UserSpace: *GetUserWorkspace(wrong ? nullptr : workspace) = 1; break;  // @user.

#if __NPU_ARCH__ == 3510
    case StoreThenLoad:
    case SameRegister:
        load(a), All();
        __VEC_SCOPE__ {
            Reg::RegTensor<int32_t> one, two;
            Reg::MaskReg all = Reg::CreateMask<int32_t>();
            Reg::LoadAlign(one, At(a));
            Reg::StoreAlign(At(b), one, all);  // @spill.
            if (right && TILING_KEY_IS(StoreThenLoad)) Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>();
            Reg::LoadAlign(right && TILING_KEY_IS(SameRegister) ? one : two, At(b));  // @fill.
        }
        break;
    case CalledDirectly: load(a); if (right) Flag<Event::MTE2_V>(); Peek(At(a)); break;
    case LoadTail:
        DataCopy(a, x, 8), Flag<Event::MTE2_V>(), DataCopy(a[8], x, 8);  // @tail.
        __VEC_SCOPE__ {
            Reg::RegTensor<int32_t> one;
            Reg::LoadAlign(one, At(a) + 8 * wrong);  // @head.
        }
        break;
#endif
    }
}
