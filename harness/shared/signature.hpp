// A launch signature says how a target launched its kernels in one call.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/field.hpp"

namespace warpsift {

/// The launches of one kernel. If they differ, each amount is the largest among them.
struct KernelUse {
  std::string name;  ///< The mangled name.
  int64_t launches = 0;
  int64_t threads = 0;       ///< The threads of a block.
  int64_t width = 0;         ///< The threads of a block along x.
  int64_t shared_bytes = 0;  ///< The dynamic shared memory of a block.
  std::array<int64_t, 3> grid{};

  void fields(Field& field);
  bool operator==(const KernelUse&) const = default;
};

/// The kernels are in the order of their first launches.
using Signature = std::vector<KernelUse>;

/// The feature under which a case's `path_key` is noted.
inline constexpr std::string_view signature_feature = "launch signature";

/// A hash that is equal for signatures with the same kernels and amounts of the same magnitude.
int64_t path_key(const Signature& signature);

bool same_kernels(const Signature& a, const Signature& b);

/// Whether the signature at a larger size has other kernels, or an amount that has jumped up or fallen. A
/// grid grows with any size, so it counts only where it goes from one block to several along an axis.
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

/// Describes for the report what is abrupt between two signatures, or else which grid has reached its cap.
std::string describe_change(const Signature& smaller, const Signature& larger);

}  // namespace warpsift
