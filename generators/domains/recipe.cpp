#include "generators/domains/recipe.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "generators/far.hpp"

namespace warpsift::schema {

void Fill::fields(Field& field) {
  field.optional("int64", int64);
  for (const auto& [key, amount] : {std::pair{"gap", &spacing.gap},
                                    {"inner_gap", &spacing.inner_gap},
                                    {"offset", &spacing.offset},
                                    {"holes", &holes}}) {
    field.optional(key, *amount);
    field.check_range(key, *amount, 0, 1 << 20);
  }
  field.optional("hnd", spacing.hnd);
  field.optional("pattern", pattern);
  field.optional("exponent", exponent);
  field.check_range("exponent", exponent, -160, 128);
  field.optional("seed", seed);
  field.optional("hole_run", hole_run, 1);
  field.check_range("hole_run", hole_run, 1, 1 << 24);
  field.optional("inverted", inverted);
  field.optional("origin", origin);
  for (const int64_t coordinate : origin) field.check_range("origin", coordinate, 0, INT32_MAX);
  field.optional("values", values);
}

bool Fill::operator==(const Fill& other) const {
  const auto members = [](const Fill& fill) {
    return std::tie(fill.pattern, fill.seed, fill.exponent, fill.holes, fill.hole_run, fill.inverted,
                    fill.origin, fill.int64, fill.spacing);
  };
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  return members(*this) == members(other) && std::ranges::equal(values, other.values, {}, bits, bits);
}

void Recipe::fields(Field& field) {
  if (field.reading()) *this = {};
  field.optional("alone", alone);
  bind_far(field, "far", far);
  field.optional("far_argument", far_argument);
  field.optional("far_dense", far_dense);
  field.optional("dtype", dtype, DType::float32);
  field.check(dtype <= DType::bfloat16, "dtype", "must be float32, float16 or bfloat16");
  field.optional("sizes", sizes);
  field.optional("real", real_rows);
  field.optional("garbage", garbage);
  field.optional("arguments", arguments);
}

}  // namespace warpsift::schema
