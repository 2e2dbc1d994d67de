// The part of a recipe that makes a cache float8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generators/choices.hpp"
#include "model/contract.hpp"
#include "model/names.hpp"

namespace warpsift::kv {

/// The contract's rule "cache_dtype".
BOOST_DEFINE_ENUM_CLASS(CacheDTypeRule, any, float8, float8_e4m3fn, float8_e5m2, source);

/// The contract's rule "scales".
BOOST_DEFINE_ENUM_CLASS(ScaleRule, per_head, one);

struct Quantisation {
  std::optional<DType> cache_dtype;  ///< Without one, the cache has the source's dtype and gets its bits.
  std::vector<float> scales;         ///< One scale, or one for each head. Empty means a scale of 1.
  std::vector<float> value_scales;   ///< The values' own scales, if they have any; as many as `scales`.

  /// Binds its keys directly in the JSON object of the recipe that holds it.
  void fields(Field& field, DType source, int64_t heads);

  float key_scale(int64_t head) const { return scales.empty() ? 1 : scales[head % scales.size()]; }
  float value_scale(int64_t head) const {
    return value_scales.empty() ? key_scale(head) : value_scales[head % value_scales.size()];
  }
};

/// Whether a contract takes `key_scale` and `value_scale`.
bool takes_two_scales(const Contract& contract);

/// The values of `Quantisation::cache_dtype` that a contract admits for a source's dtype, the plainest first.
std::vector<std::optional<DType>> cache_dtypes(const Contract& contract, DType source);

/// These make no choice under a contract that has no float8 cache.
std::optional<DType> draw_cache_dtype(Choices& choices, const Contract& contract, DType source);
void draw_cache_scales(Choices& choices, const Contract& contract, int64_t heads, Quantisation& quantisation);

/// Why a valid quantisation is outside the contract, if it is.
std::optional<std::string> outside(const Quantisation& quantisation, DType source, const Contract& contract);

}  // namespace warpsift::kv
