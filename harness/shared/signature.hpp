// How a target launched its kernels in one call.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/field.hpp"

namespace warpsift {

/// The launches of one kernel. Where they differ, it has the largest of each amount.
struct KernelUse {
  std::string name;  ///< Mangled.
  int64_t launches = 0;
  int64_t threads = 0;       ///< Of a block,
  int64_t width = 0;         ///< and along its x.
  int64_t shared_bytes = 0;  ///< Dynamic.
  std::array<int64_t, 3> grid{};

  void fields(Field& field);
  bool operator==(const KernelUse&) const = default;
};

/// In the order of their first launches.
using Signature = std::vector<KernelUse>;

/// The feature under which a case's `path_key` is noted.
inline constexpr std::string_view signature_feature = "launch signature";

/// Equal for signatures with the same kernels and amounts of the same magnitude.
int64_t path_key(const Signature& signature);

bool same_kernels(const Signature& a, const Signature& b);

/// Whether the signature at a larger size has other kernels, or an amount that has leapt or fallen. A grid
/// grows with any size, so it counts only where it goes from one block to several along an axis.
bool is_abrupt(const Signature& smaller, const Signature& larger);

/// An axis of the grid of one kernel in a signature.
struct GridAxis {
  std::size_t kernel;
  std::size_t axis;

  int64_t blocks_in(const Signature& signature) const { return signature[kernel].grid[axis]; }
};
std::vector<GridAxis> grid_axes(const Signature& signature);

/// Whether the same kernels' amounts move from `a` to `b` exactly as from `b` to `c`.
bool grows_evenly(const Signature& a, const Signature& b, const Signature& c);

/// What is abrupt between the two, or else which grid has reached its cap, for people.
std::string describe_change(const Signature& smaller, const Signature& larger);

}  // namespace warpsift
