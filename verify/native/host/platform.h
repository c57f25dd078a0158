// What host code may ask about the chip.
#pragma once
#include <cstdint>
#include <map>
#include <string>

enum class NpuArch : uint32_t {
  DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003, DAV_3102 = 3102,
  DAV_3113 = 3113, DAV_3510 = 3510, DAV_5102 = 5102, DAV_9201 = 9201, DAV_RESV = 0xFFFF,
  DAV_3101 = DAV_3510,  // Its name before the chip's release.
};

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

struct PlatFormInfos {
  NpuArch arch;
  uint32_t cores;
  uint64_t ub_bytes;

  bool Init() { return true; }
  uint32_t GetCoreNum() const { return cores; }
  uint32_t GetCoreNumByType(const std::string& type) const { return type == "VectorCore" ? cores : (cores + 1) / 2; }
  void GetLocalMemSize(LocalMemType type, uint64_t& bytes) const;
  bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value) const;
  bool GetPlatformRes(const std::string& label, std::map<std::string, std::string>& values) const;
  template <class... A> bool GetPlatformResWithLock(A&&... given) const { return GetPlatformRes(given...); }
};

struct PlatformInfo {
  struct { std::string short_soc_version; } str_info;
  struct { uint32_t ai_core_cnt, vector_core_cnt; } soc_info;
  struct { uint64_t ub_size; } ai_core_spec;
};
struct OptionalInfo {};

struct PlatformInfoManager {
  static PlatformInfoManager& Instance();
  uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const;
};

}  // namespace fe

namespace platform_ascendc {

using CoreMemType = fe::LocalMemType;
enum class SocVersion {
  ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, AS31XM1, ASCEND031, ASCEND035, ASCEND310,
  ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, MC61AM21A, MC62CM12A, MC62, KIRINX90, KIRIN9030,
  ASCEND350, RESERVED_VERSION = 99999,
  ASCEND910_95 = ASCEND950,  // Its name before the chip's release.
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const fe::PlatFormInfos* info) : info_(info) {}
  uint32_t GetCoreNum() const { return info_->cores; }
  uint32_t GetCoreNumAiv() const { return info_->cores; }
  uint32_t GetCoreNumAic() const { return (info_->cores + 1) / 2; }
  uint32_t GetCoreNumVector() const { return 0; }
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
  uint32_t GetVecRegLen() const { return 256; }
  NpuArch GetCurNpuArch() const { return info_->arch; }
  void GetCoreMemSize(CoreMemType type, uint64_t& bytes) const { info_->GetLocalMemSize(type, bytes); }

  SocVersion GetSocVersion() const {
    return info_->arch == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
  }

  // A launch that uses both kinds of core counts groups of one cube core and its vector cores.
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
    const uint32_t group = cubes && cubes <= vectors ? vectors / cubes : 1;
    return (slices + group - 1) / group;
  }
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
    return CalcTschBlockDim(slices, cubes, vectors);
  }

 private:
  const fe::PlatFormInfos* info_;
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* = nullptr);
};

}  // namespace platform_ascendc
