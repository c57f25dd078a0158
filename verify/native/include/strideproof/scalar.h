// What a core's scalar code calls: its number, workspaces and tensor lists.
#pragma once
#include "ordering.h"
#include "simt.h"

inline constexpr const uint32_t &block_idx = blockIdx.x, &block_num = gridDim.x;
SP_API int64_t get_block_idx() { return blockIdx.x; }
SP_API int64_t get_block_num() { return gridDim.x; }

namespace AscendC {

using Simt::AtomicAdd, Simt::AtomicCas, Simt::AtomicExch, Simt::AtomicMax, Simt::AtomicMin;

SP_API void ICachePreLoad(int64_t) {}
SP_API void InitSocState() {}

constexpr int32_t MIX = 0, AIC = 1, AIV = 2, g_coreType = AIV;
SP_API int64_t GetBlockIdx() { return blockIdx.x; }
SP_API int64_t GetBlockNum() { return gridDim.x; }
constexpr int64_t GetSubBlockIdx() { return 0; }
constexpr int64_t GetSubBlockNum() { return 1; }
constexpr int64_t GetTaskRation() { return 1; }

SP_API void Trap() { sp_at(), sp_fail(sp::Kind::crash, "the kernel calls Trap"); }

struct SystemWorkspace {
  GM_ADDR start;
};
SP_API void SetSysWorkspace(GM_ADDR workspace) { sp::per_core<SystemWorkspace>().start = workspace; }
SP_API void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkspace(workspace); }
SP_API GM_ADDR GetSysWorkSpacePtr() {
  if (!sp::per_core<SystemWorkspace>().start) SP_DECLINE("GetSysWorkSpacePtr before SetSysWorkspace");
  return sp::per_core<SystemWorkspace>().start;
}
SP_API GM_ADDR GetUserWorkspace(GM_ADDR workspace) { return static_cast<uint8_t*>(sp_user_workspace(workspace)); }

template <class T>
class TensorDesc {
 public:
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_; }

 private:
  friend class ListTensorDesc;
  uint64_t *shape_ = nullptr, rank_ = 0, index_ = 0;
  T* data_ = nullptr;
};

// Reads the table of arguments.py: the byte offset of the pointers; for each tensor a word of rank
// (low half) and count (high half), then its sizes; the pointers.
class ListTensorDesc {
 public:
  ListTensorDesc() = default;
  explicit ListTensorDesc(void* table, uint32_t = ~0u, uint32_t = ~0u) { Init(table); }
  void Init(void* table, uint32_t = ~0u, uint32_t = ~0u) { words_ = static_cast<uint64_t*>(table); }
  SP_API uint32_t GetSize() const { return words_[0] > 8 ? words_[1] >> 32 : 0; }
  template <class T> SP_API T* GetDataPtr(uint32_t index) const { return (T*)words_[words_[0] / 8 + index]; }

  template <class T>
  SP_API void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
    desc.data_ = GetDataPtr<T>(index);
    const uint64_t* entry = words_ + 1;
    for (uint32_t i = 0; i < index; ++i) entry += 1 + uint32_t(*entry);
    desc.rank_ = uint32_t(*entry), desc.index_ = index;
    for (uint64_t axis = 0; desc.shape_ && axis < desc.rank_; ++axis) desc.shape_[axis] = entry[1 + axis];
  }

 private:
  const uint64_t* words_ = nullptr;
};

}  // namespace AscendC
