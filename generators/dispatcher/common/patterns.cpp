#include "generators/dispatcher/common/patterns.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "generators/noise.hpp"

namespace warpsift::dispatcher {
namespace {

int64_t below(uint64_t noise, int64_t count) {
  return static_cast<int64_t>(noise % static_cast<uint64_t>(count));
}

/// The expert that a pair asks for. If its token has that one already, it gets the next free one.
int64_t wanted_expert(const Batch& batch, int64_t pair) {
  const uint64_t seed = batch.routing.seed;
  const uint64_t noise = noise64(seed, pair);
  const int64_t experts = batch.experts();
  switch (batch.routing.pattern) {
    case RoutingPattern::cyclic:
      return (below(seed, experts) + pair) % experts;
    case RoutingPattern::uniform:
      return below(noise, experts);
    case RoutingPattern::skewed: {
      const uint64_t fraction = noise >> 48;
      const uint64_t cubed = (fraction * fraction * fraction) >> 16;
      return (below(seed, experts) + static_cast<int64_t>((cubed * experts) >> 32)) % experts;
    }
    case RoutingPattern::same:
      return below(noise64(seed, pair % batch.top_k), experts);
    case RoutingPattern::sparse:
      return below(noise64(~seed, below(noise, 2 * batch.top_k)), experts);
    case RoutingPattern::local:
      return batch.first_expert() + below(noise, batch.local_experts);
    case RoutingPattern::edges: {
      const std::array<int64_t, 3> edges{0, batch.first_expert(), batch.first_expert() + batch.local_experts};
      return (edges[below(noise >> 1, 3)] + experts - below(noise, 2)) % experts;
    }
  }
  return 0;
}

bool is_sentinel(const Batch& batch, int64_t pair) {
  const uint64_t seed = noise64(~batch.routing.seed, max_elements);
  if (batch.routing.sentinels == Sentinels::none) return false;
  if (batch.routing.sentinels == Sentinels::slots) return below(noise64(seed, pair), 4) == 0;
  const int64_t token = pair / batch.top_k;
  const int64_t share = (batch.tokens + batch.ep_size - 1) / batch.ep_size;
  return token % share >= below(noise64(seed, token / share), share + 1);
}

/// The slot whose expert a pair takes: its own, or an earlier one of its token.
int64_t deciding_slot(const Batch& batch, int64_t pair) {
  const int64_t slot = pair % batch.top_k;
  if (batch.routing.repeats == Repeats::none || slot == 0) return slot;
  const uint64_t seed = noise64(~batch.routing.seed, max_elements + 1);
  if (batch.routing.repeats == Repeats::slots) return std::min(slot, below(noise64(seed, pair), 3 * slot));
  return batch.routing.repeats == Repeats::all || below(noise64(seed, pair / batch.top_k), 2) == 0 ? 0 : slot;
}

/// A float with the noise's sign and fraction, in one of the `binades` binades below 2^`top`.
float spread_over_binades(uint32_t noise, uint32_t top, uint32_t binades) {
  const uint32_t exponent = 126 + top - ((noise >> 23) & (binades - 1));
  return std::bit_cast<float>((noise & 0x807FFFFFU) | (exponent << 23));
}

}  // namespace

std::vector<int64_t> chosen_experts(const Batch& batch) {
  std::vector<int64_t> ids;
  ids.reserve(batch.pairs());
  for (const std::vector<int64_t>& row : batch.routing.ids) ids.insert(ids.end(), row.begin(), row.end());
  if (!ids.empty()) return ids;

  std::vector<int64_t> last_token(batch.experts(), -1);
  std::vector<int64_t> by_slot(batch.top_k);
  for (int64_t pair = 0; pair < batch.pairs(); ++pair) {
    const int64_t token = pair / batch.top_k;
    int64_t expert = wanted_expert(batch, pair);
    while (last_token[expert] == token) expert = (expert + 1) % batch.experts();
    last_token[expert] = token;
    const int64_t slot = pair % batch.top_k;
    const int64_t decider = deciding_slot(batch, pair);
    by_slot[slot] = decider == slot ? expert : by_slot[decider];
    ids.push_back(is_sentinel(batch, pair) ? -1 : by_slot[slot]);
  }
  return ids;
}

std::vector<int64_t> local_numbers(const Batch& batch) {
  std::vector<int64_t> numbers(batch.experts(), -1);
  const bool dealt = batch.expert_map == ExpertMap::round_robin;
  for (int64_t local = 0; local < batch.local_experts; ++local) {
    numbers[dealt ? local * batch.ep_size + batch.ep_rank : batch.first_expert() + local] = local;
  }
  for (int64_t e = 1; e < batch.experts() && batch.expert_map == ExpertMap::shuffled; ++e) {
    std::swap(numbers[e], numbers[below(noise64(batch.experts(), e), e + 1)]);
  }
  return numbers;
}

std::vector<int64_t> local_choices(const Batch& batch) {
  const std::vector<int64_t> numbers = local_numbers(batch);
  std::vector<int64_t> choices = chosen_experts(batch);
  for (int64_t& id : choices) id = id < 0 ? id : numbers[id];
  return choices;
}

int64_t global_expert(const Batch& batch, int64_t local) {
  const std::vector<int64_t> numbers = local_numbers(batch);
  return std::ranges::find(numbers, local) - numbers.begin();
}

void row_values(const Batch& batch, int64_t row, std::span<float> values) {
  const Values& source = batch.rows;
  const uint64_t key = noise64(source.seed, row);
  const auto width = static_cast<uint32_t>(values.size());
  if (!source.values.empty()) {
    std::ranges::copy(source.values[row], values.begin());
  } else if (source.pattern == ValuePattern::ramp) {
    const auto start = static_cast<uint32_t>(source.seed % 127 + row % 127);
    for (uint32_t i = 0; i < width; ++i) values[i] = static_cast<float>(1 + (start + 10 * i) % 127);
  } else if (source.pattern == ValuePattern::noise) {
    // Odd multiples of 2^-21 are never 0, whose sign a correct kernel might not keep.
    for (uint32_t i = 0; i < width; ++i) {
      values[i] = static_cast<float>((static_cast<int32_t>(noise32(key, i)) >> 8) | 1) * 0x1p-21F;
    }
  } else {
    const bool narrow = batch.dtype == DType::float16;
    const uint32_t top = narrow ? 7 : 32;
    const uint32_t binades = narrow ? 16 : 64;
    for (uint32_t i = 0; i < width; ++i) values[i] = spread_over_binades(noise32(key, i), top, binades);
  }
}

void token_weights(const Batch& batch, int64_t token, std::span<float> weights) {
  const Values& source = batch.weights;
  const uint64_t key = noise64(~source.seed, token);
  for (uint32_t slot = 0; slot < weights.size(); ++slot) {
    const uint32_t noise = noise32(key, slot);
    if (!source.values.empty()) {
      weights[slot] = source.values[token][slot];
    } else if (source.pattern == ValuePattern::ramp) {
      weights[slot] = static_cast<float>(8 - (source.seed % 7 + token * batch.top_k + slot) % 7) / 8;
    } else if (source.pattern == ValuePattern::noise) {
      weights[slot] = static_cast<float>((noise >> 8) + 1) * 0x1p-24F;
    } else {
      weights[slot] = noise % 8 == 0 ? 0 : spread_over_binades(noise, 2, 16);
    }
  }
}

void replace_with_garbage(GarbageValues garbage, std::span<float> values) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  switch (garbage) {
    case GarbageValues::zero:
      std::ranges::fill(values, 0.0F);
      break;
    case GarbageValues::stale:
      break;
    case GarbageValues::nan:
      std::ranges::fill(values, std::bit_cast<float>(0x7FC00000U));
      break;
    case GarbageValues::infinite:
      for (float& value : values) value = value < 0 ? -infinity : infinity;
      break;
  }
}

int64_t garbage_index(const Batch& batch, int64_t place, IndexGarbage garbage) {
  if (batch.padding.ids == GarbageIds::masked) return garbage.masked;
  if (batch.padding.ids == GarbageIds::stale) return garbage.stale;
  if (batch.padding.ids == GarbageIds::zero) return 0;
  // The last two become valid indices again if a kernel truncates them to a narrower type.
  const bool wide = batch.index_dtype == DType::int64;
  const std::array<int64_t, 6> wild{
      garbage.bound,
      -2,
      wide ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int32_t>::max(),
      wide ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int32_t>::min(),
      garbage.stale + (int64_t{1} << 16),
      garbage.stale + (int64_t{1} << (wide ? 32 : 30))};
  return wild[below(noise64(batch.routing.seed + 1, place), std::ssize(wild))];
}

}  // namespace warpsift::dispatcher
