#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/field.hpp"

namespace warpsift {

/// Which code a target loaded.
struct TargetInfo {
  std::string name;
  std::string version;
  std::string path;
  std::string commit;
  std::optional<bool> dirty;

  void fields(Field& field);
};

/// Where the kernels ran.
struct DeviceInfo {
  std::string kind;  ///< "cuda" or "cpu".
  std::string name;  ///< Such as "NVIDIA H100 80GB HBM3" or "PTX emulator".
  std::string driver;
  bool graphs = false;  ///< It can capture and replay CUDA graphs.
  /// Such as "sm_90", or "sm_90 with code compiled for sm_80". Empty for host memory.
  std::string architecture;

  bool emulated() const { return kind == "cpu" && !architecture.empty(); }
  void fields(Field& field);
};

}  // namespace warpsift
