#pragma once

#include <memory>
#include <vector>

#include "model/dtype.hpp"
#include "model/field.hpp"

namespace warpsift::sampler {

/// A long list of exact values. In JSON it is the base64 of their little-endian bits; copies share it.
class Packed {
 public:
  Packed() = default;
  /// `values` must be exact in `dtype`.
  Packed(DType dtype, std::vector<float> values);

  const std::vector<float>& values() const { return *values_; }
  /// The same, cut short.
  Packed first(int64_t count) const;

  void fields(Field& field);
  bool operator==(const Packed&) const = default;

 private:
  DType dtype_ = DType::float32;
  std::shared_ptr<const std::vector<float>> values_;
};

}  // namespace warpsift::sampler
