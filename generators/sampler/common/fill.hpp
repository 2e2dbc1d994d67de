// The value patterns of a row. Saved cases depend on their bits: a pattern never changes.
#pragma once

#include <cstdint>
#include <span>

#include "generators/matrix_fill.hpp"
#include "model/dtype.hpp"
#include "model/field.hpp"

namespace warpsift::sampler {

/// A pattern that gives every token id a value.
struct Fill {
  FillPattern pattern = FillPattern::constant;
  float value = 0;
  float scale = 1;
  int64_t levels = 2;
  uint64_t seed = 0;
  bool exponent = false;  ///< Gives about 2^x in place of x: weights in place of logits.

  void fields(Field& field);
  bool operator==(const Fill&) const = default;
};

/// A fill over the tokens `at`, `at + every` and so on.
struct Patch {
  int64_t at = 0;
  Fill fill;
  int64_t count = 1;
  int64_t every = 1;
  float share = 1;  ///< Each token is covered with this chance, by the fill's seed.

  static Patch literal(int64_t token, float value) { return {token, {FillPattern::constant, value}}; }
  int64_t last() const { return at + (count - 1) * every; }

  void fields(Field& field);
  bool operator==(const Patch&) const = default;
};

/// Works out the constants of a patch's formula, for `apply` or for a GPU.
FillLayer layer_of(const Patch& patch, DType dtype, uint64_t variation);

/// Fills a row. Each `variation` gives other noise. The values are still to be rounded to `dtype`.
void apply(const Fill& fill, DType dtype, uint64_t variation, std::span<float> row);
void apply(const Patch& patch, DType dtype, uint64_t variation, std::span<float> row);

/// Bounds the magnitude of a fill's values, before any `exponent`.
double magnitude_bound(const Fill& fill, int64_t vocab);

/// The largest finite value of a floating-point dtype.
constexpr float largest_of(DType dtype) {
  if (dtype == DType::float16) return 65504;
  return dtype == DType::bfloat16 ? bfloat16_value(0x7F7F) : 0x1.FFFFFEp127F;
}

/// The finite value of `dtype` that is `steps` above `value`; -0 is one step below +0.
float stepped(DType dtype, float value, int64_t steps);

}  // namespace warpsift::sampler
