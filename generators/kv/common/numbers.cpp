#include "generators/kv/common/numbers.hpp"

#include <algorithm>
#include <cmath>

#include "model/float8.hpp"

namespace warpsift::kv {
namespace {

using Search = Shrinking<WriteRecipe>;

/// The least and the largest normal number of a source dtype. Those of bfloat16 serve for float32.
std::pair<float, float> normal_range(DType dtype) {
  return dtype == DType::float16 ? std::pair{0x1p-14F, 65504.0F} : std::pair{0x1p-126F, 0x1.FEp127F};
}

/// The first numbers of one half's real tokens, as many as a recipe may list.
std::vector<float> first_numbers(const WriteRecipe& recipe, Half half) {
  const Storage& storage = recipe.storage;
  const int64_t row = storage.heads * storage.width(half);
  const int64_t tokens = std::min(recipe.tokens(), (Storage::most_numbers + row - 1) / row);
  const Layout layout = Layout::dense(storage.dtype, {tokens, storage.heads, storage.width(half)});
  std::vector<std::byte> bytes(layout.storage_bytes());
  const Tensor source(layout, bytes.data());
  fill_source(storage, half, tokens, Garbage::zeros, source);
  std::vector<float> numbers(std::min(layout.elements(), Storage::most_numbers));
  source.read({}, numbers);
  return numbers;
}

void shrink_scales(Search& search) {
  const auto attempt = [&](const std::function<void(Quantisation&)>& edit) {
    return search.attempt([&](WriteRecipe& recipe) { edit(recipe.storage.quantisation); });
  };
  if (attempt([](Quantisation& q) { q.scales = q.value_scales = {}; })) return;
  // The failure may depend only on the quotient, so this tries the quotients with a scale of 1.
  const auto divide = [](WriteRecipe& recipe) {
    Quantisation& q = recipe.storage.quantisation;
    for (float& number : recipe.storage.numbers) number /= q.key_scale(0);
    q.scales = q.value_scales = {};
  };
  if (search.attempt(divide)) return;
  attempt([](Quantisation& q) { q.value_scales.clear(); });
  attempt([](Quantisation& q) {
    if (!q.value_scales.empty()) q.scales = std::exchange(q.value_scales, {});
  });
  for (std::size_t head = 0; head < search.best().storage.quantisation.scales.size(); ++head) {
    attempt([&](Quantisation& q) {
      q.scales = {q.scales[head]};
      if (!q.value_scales.empty()) q.value_scales = {q.value_scales[head]};
    });
  }
  // The keys of successive heads get 2, 4, 1, 2 and so on, and their values half of that.
  attempt([](Quantisation& q) {
    for (std::size_t i = 0; i < q.scales.size(); ++i) q.scales[i] = static_cast<float>(1 << (i + 1) % 3);
    for (std::size_t i = 0; i < q.value_scales.size(); ++i) q.value_scales[i] = q.scales[i] / 2;
  });
}

void shrink_numbers(Search& search) {
  const auto list = [&](const std::vector<float>& numbers) {
    return search.attempt([&](WriteRecipe& recipe) { recipe.storage.numbers = numbers; });
  };
  // The candidates are small integers, a number that rounds up, ties that round down and up in each float8
  // dtype, and a number that overflows both dtypes.
  const std::vector<std::vector<float>> plain{{1},       {1, 2},   {1.96875F}, {1.0625F},
                                              {1.1875F}, {1.125F}, {1.375F},   {65024}};
  for (const std::vector<float>& numbers : plain) {
    if (numbers == search.best().storage.numbers || list(numbers)) return;
  }
  for (const Half half : {Half::key, Half::value}) {
    if (search.best().storage.numbers.empty()) list(first_numbers(search.best(), half));
  }
  // The last number stays, since an empty list means the pattern again.
  search.drop(std::ssize(search.best().storage.numbers),
              [](WriteRecipe& recipe, int64_t first, int64_t count) {
                if (count < std::ssize(recipe.storage.numbers))
                  erase_run(recipe.storage.numbers, first, count);
              });
}

}  // namespace

float float8_edge(DType source, DType cache, float scale, uint32_t noise) {
  const Float8 format = Float8::of(cache);
  const auto take = [&](uint32_t count) { return std::exchange(noise, noise / count) % count; };
  const bool negative = take(2) == 1;
  const uint32_t region = take(8);
  // A subnormal, the largest number, or any.
  const uint32_t code = region < 2    ? take((1U << format.mantissa_bits) + 1)
                        : region == 2 ? format.largest_bits
                                      : take(format.largest_bits);
  const float below = format.value(static_cast<uint8_t>(code));
  const float step = code < format.largest_bits ? format.value(static_cast<uint8_t>(code + 1)) - below
                                                : below - format.value(static_cast<uint8_t>(code - 1));
  // Every sum and product here is exact, or the only rounding of its statement.
  float quotient = below + step * std::array{0.5F, 0.5F, 0.5F, 0.5F, 0.0F, 0.25F, 0.75F, 1.0F}[take(8)];
  if (take(16) == 0) quotient = std::ldexp(quotient, static_cast<int>(take(201)) - 100);

  const auto [least, most] = normal_range(source);
  const float number = rounded_to(source, std::clamp(quotient * scale, least, most));
  const double nudge = std::array{0, 0, 2, -2}[take(4)] * unit_roundoff(source);
  const auto nudged = static_cast<float>(std::clamp<double>(number * (1 + nudge), least, most));
  return negative ? -nudged : nudged;
}

bool is_normal_in(DType dtype, float number) {
  const float held = rounded_to(dtype, number);
  return std::isfinite(held) && std::abs(held) >= normal_range(dtype).first;
}

void shrink_quantisation(Search& search, const Contract& contract) {
  for (const std::optional<DType> dtype : cache_dtypes(contract, search.best().storage.dtype)) {
    const auto change = [&](WriteRecipe& recipe) { recipe.storage.set_cache_dtype(dtype); };
    if (dtype == search.best().storage.quantisation.cache_dtype || search.attempt(change)) break;
  }
  if (!search.best().storage.quantisation.cache_dtype) return;
  shrink_scales(search);
  shrink_numbers(search);
}

void add_quantisation_traits(const Storage& storage, const Contract& contract, Traits& traits) {
  const Quantisation& quantisation = storage.quantisation;
  if (!quantisation.cache_dtype) return;
  if (quantisation.cache_dtype != cache_dtypes(contract, storage.dtype).front())
    traits.emplace(std::string(name_of(*quantisation.cache_dtype)) + "_cache");
  if (!quantisation.scales.empty()) traits.emplace(quantisation.scales.size() > 1 ? "head_scales" : "scaled");
  if (!quantisation.value_scales.empty()) traits.emplace("value_scales");
  if (storage.numbers.size() != 1) return;

  const Float8 format = Float8::of(*quantisation.cache_dtype);
  const float quotient = std::abs(storage.numbers.front() / quantisation.key_scale(0));
  if (std::isnan(quotient)) traits.emplace("nan");
  if (quotient > format.largest()) traits.emplace("overflow");
  if (quotient < format.least_normal) traits.emplace("subnormal");
}

}  // namespace warpsift::kv
