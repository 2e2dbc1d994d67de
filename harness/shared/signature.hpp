// How a target launched its kernels in one call. The grid is no part of it, since that grows with any size.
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

/// Whether the signature at a larger size has other kernels, or an amount that has leapt or fallen.
bool is_abrupt(const Signature& smaller, const Signature& larger);

/// Whether the same kernels' amounts move from `a` to `b` exactly as from `b` to `c`.
bool grows_evenly(const Signature& a, const Signature& b, const Signature& c);

/// What is abrupt between the two, for people.
std::string describe_change(const Signature& smaller, const Signature& larger);

}  // namespace warpsift
