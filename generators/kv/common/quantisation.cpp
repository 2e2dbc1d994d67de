#include "generators/kv/common/quantisation.hpp"

#include <fmt/format.h>

#include <cmath>

#include "generators/noise.hpp"
#include "model/float8.hpp"

namespace warpsift::kv {
namespace {

/// Up to 2 to this power, a scale and its reciprocal are normal numbers in every source dtype.
constexpr int scale_exponent = 14;

bool takes_scales(const Contract& contract) { return contract.takes("scale") || takes_two_scales(contract); }

bool takes_head_scales(const Contract& contract) {
  return contract.rule<ScaleRule>("scales") == ScaleRule::per_head && !contract.takes_scalar("scale") &&
         !contract.takes_scalar("key_scale") && !contract.takes_scalar("value_scale");
}

/// Draws a power of two, which keeps rounding ties exact; a number of a few bits, which gives near-ties; or
/// any number.
float draw_scale(Choices& choices) {
  const int64_t reach = choices.one_in(4) ? scale_exponent - 1 : 3;
  const int64_t distance = choices.between(0, reach);
  const auto exponent = static_cast<int>(choices.one_in(2) ? distance : -distance);
  const int bits = choices.pick({0, 0, 3, 23});
  const auto mantissa = static_cast<float>(choices.between(1 << bits, (2 << bits) - 1));
  return std::ldexp(mantissa, exponent - bits);
}

std::vector<float> draw_scales(Choices& choices, int64_t count) {
  // A list comes from a seed, so that it costs the fuzzer few bytes.
  SeededChoices seeded(count > 1 ? choices.seed() : 0);
  std::vector<float> scales(count);
  for (float& scale : scales) scale = draw_scale(count > 1 ? seeded : choices);
  return scales;
}

}  // namespace

void Quantisation::fields(Field& field, DType source, int64_t heads) {
  field.optional("cache_dtype", cache_dtype);
  field.optional("scales", scales);
  field.optional("value_scales", value_scales);

  if (cache_dtype) {
    field.check_choice("cache_dtype", name_of(*cache_dtype),
                       std::array<std::string_view, 2>{"float8_e4m3fn", "float8_e5m2"});
    field.check(!is_float8(source), "cache_dtype", "must be left out when \"dtype\" is float8");
  }
  field.check(cache_dtype || scales.empty(), "scales", "need a \"cache_dtype\"");
  field.check(scales.size() <= 1 || std::ssize(scales) == heads, "scales", "must hold one, or one a head");
  field.check(value_scales.empty() || value_scales.size() == scales.size(), "value_scales",
              "must be as many as \"scales\"");
  constexpr float most = 1 << scale_exponent;
  for (const auto& [key, list] : {std::pair{"scales", &scales}, std::pair{"value_scales", &value_scales}}) {
    for (const float scale : *list)
      field.check(scale >= 1 / most && scale <= most, key, "must lie from 2^-14 to 2^14");
  }
}

bool takes_two_scales(const Contract& contract) {
  return contract.takes("key_scale") || contract.takes("value_scale");
}

std::vector<std::optional<DType>> cache_dtypes(const Contract& contract, DType source) {
  switch (is_float8(source) ? CacheDTypeRule::source : contract.rule<CacheDTypeRule>("cache_dtype")) {
    case CacheDTypeRule::any:
      return {std::nullopt, DType::float8_e4m3fn, DType::float8_e5m2};
    case CacheDTypeRule::float8:
      return {DType::float8_e4m3fn, DType::float8_e5m2};
    case CacheDTypeRule::float8_e4m3fn:
      return {DType::float8_e4m3fn};
    case CacheDTypeRule::float8_e5m2:
      return {DType::float8_e5m2};
    default:
      return {std::nullopt};
  }
}

std::optional<DType> draw_cache_dtype(Choices& choices, const Contract& contract, DType source) {
  const std::vector<std::optional<DType>> dtypes = cache_dtypes(contract, source);
  return dtypes.size() == 1 ? dtypes.front() : choices.pick(dtypes);
}

void draw_cache_scales(Choices& choices, const Contract& contract, int64_t heads,
                       Quantisation& quantisation) {
  if (!quantisation.cache_dtype || !takes_scales(contract) || choices.weighted({1, 5}) == 0) return;

  const int64_t count = takes_head_scales(contract) && choices.one_in(2) ? heads : 1;
  quantisation.scales = draw_scales(choices, count);
  if (!contract.takes("scale") && choices.weighted({1, 3}) == 1)
    quantisation.value_scales = draw_scales(choices, count);
}

std::optional<std::string> outside(const Quantisation& quantisation, DType source, const Contract& contract) {
  if (!contains(cache_dtypes(contract, source), quantisation.cache_dtype))
    return fmt::format("it has a {} cache", name_of(quantisation.cache_dtype.value_or(source)));
  if (!quantisation.scales.empty() && !takes_scales(contract)) return "it has scales";
  if (quantisation.scales.size() > 1 && !takes_head_scales(contract)) return "it has a scale for each head";
  if (!quantisation.value_scales.empty() && contract.takes("scale"))
    return "its values have scales of their own";
  return std::nullopt;
}

}  // namespace warpsift::kv
