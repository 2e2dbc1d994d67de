#include "generators/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <vector>

namespace warpsift {
namespace {

/// Tells the fuzzer which choices decide one size, and gives them other sites than those of other sizes.
class SizeChoices final : public Choices {
 public:
  SizeChoices(Choices& choices, std::string_view name)
      : choices_(choices), name_hash_(std::hash<std::string_view>()(name)) {}

  uint64_t below(uint64_t count) override {
    Site marked = site();
    marked.key ^= name_hash_;
    marked.decides_size = true;
    return choices_.below_at(count, marked);
  }

 private:
  Choices& choices_;
  uint64_t name_hash_;
};

/// The size nearest to `size` that the limit's bounds and step allow, rounding down where it can.
int64_t snapped(const Limit& limit, int64_t size) {
  const int64_t step = limit.multiple_of;
  const int64_t least = (std::max<int64_t>(limit.min, size > 0 ? 1 : 0) + step - 1) / step * step;
  return std::max(std::min(size, limit.max) / step * step, std::min(least, limit.max / step * step));
}

std::vector<int64_t> within(std::span<const int64_t> sizes, int64_t low, int64_t high) {
  std::vector<int64_t> inside;
  std::ranges::copy_if(sizes, std::back_inserter(inside),
                       [&](int64_t size) { return size >= low && size <= high; });
  return inside;
}

/// One of `sizes` from `low` to `high`, or else the one nearest to that range.
int64_t draw_listed(Choices& choices, std::span<const int64_t> sizes, int64_t low, int64_t high) {
  const std::vector<int64_t> inside = within(sizes, low, high);
  if (inside.empty()) {
    return std::ranges::min(sizes, {}, [&](int64_t size) { return size < low ? low - size : size - high; });
  }
  // The largest is favoured: large budgets are rare and must not be spent on small sizes.
  return choices.one_in(2) ? std::ranges::max(inside) : choices.pick(inside);
}

/// The few values of a size that makes the target recompile: tiny, odd, a power of two, just past one, and up
/// to two typical sizes.
std::vector<int64_t> few_sizes(const Limit& limit, std::span<const int64_t> typical_sizes) {
  std::vector<int64_t> sizes{1, 4, 13, 128, 1025};
  if (!typical_sizes.empty())
    sizes.insert(sizes.end(),
                 {typical_sizes[typical_sizes.size() / 4], typical_sizes[typical_sizes.size() * 3 / 4]});
  for (int64_t& size : sizes) size = snapped(limit, size);
  return sizes;
}

int64_t draw_beside_power_of_two(Choices& choices, int64_t low, int64_t high) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(choices.spread(low, high))));
  const int64_t multiple = choices.pick({1, 1, 1, 3});
  return power * multiple + choices.pick({0, 1, -1, 0, 2, -2, 4, -4, 8, -8});
}

int64_t draw_allowed(Choices& choices, const Contract& contract, std::string_view name, int64_t low,
                     int64_t high, std::span<const int64_t> typical_sizes) {
  const Limit& limit = contract.limit(name);
  low = std::clamp(low, limit.min, limit.max);
  high = std::clamp(high, low, limit.max);
  if (const std::vector<int64_t> listed = listed_sizes(contract, name, typical_sizes); !listed.empty())
    return draw_listed(choices, listed, low, high);

  const std::vector<int64_t> typical = within(typical_sizes, low, high);
  int64_t size = 0;
  switch (choices.weighted({2, 2, 3, 2, typical.empty() ? 0 : 5})) {
    case 0:
      size = low + limit.multiple_of * choices.between(0, 7);
      break;
    case 1:
      size = choices.spread(low, high);
      break;
    case 2:
      size = draw_beside_power_of_two(choices, low, high);
      break;
    case 3:
      size = choices.between(low, high);
      break;
    default:
      size = choices.pick(typical);
  }
  return snapped(limit, std::clamp(size, low, high));
}

}  // namespace

std::optional<std::string> size_outside(const Contract& contract,
                                        const std::vector<std::pair<std::string_view, int64_t>>& sizes) {
  for (const auto& [name, size] : sizes) {
    const Limit& limit = contract.limit(name);
    if (name == "elements" ? size > limit.max : !limit.allows(size))
      return fmt::format("{} = {} is outside its limits", name, size);
  }
  return std::nullopt;
}

int64_t least_size(const Limit& limit) {
  const std::vector<int64_t> listed = within(limit.values, 1, limit.max);
  return listed.empty() ? snapped(limit, 1) : std::ranges::min(listed);
}

int64_t largest_size(const Limit& limit) {
  return limit.values.empty() ? limit.max / limit.multiple_of * limit.multiple_of
                              : std::ranges::max(limit.values);
}

std::vector<int64_t> listed_sizes(const Contract& contract, std::string_view name,
                                  std::span<const int64_t> typical_sizes) {
  const Limit& limit = contract.limit(name);
  const bool few = limit.values.empty() && contains(contract.recompiles_on, name);
  return few ? few_sizes(limit, typical_sizes) : limit.values;
}

int64_t draw_elements(Choices& choices, const Contract& contract, int64_t most) {
  constexpr std::array<int64_t, 7> budgets{16, 128, 1 << 10, 1 << 13, 1 << 16, 1 << 20, 1 << 24};
  const int64_t budget = budgets[choices.weighted({200, 320, 280, 140, 45, 13, 2})];
  return std::max<int64_t>(1, std::min({budget, most, contract.limit("elements").max}));
}

int64_t draw_size(Choices& choices, const Contract& contract, std::string_view name, int64_t low,
                  int64_t high, std::span<const int64_t> typical_sizes) {
  SizeChoices marked(choices, name);
  const int64_t size = draw_allowed(marked, contract, name, low, high, typical_sizes);
  choices.note_size(name, size, high);
  return size;
}

int64_t draw_graph_height(Choices& choices, const Contract& contract, std::string_view name, int64_t high) {
  const int64_t wanted = draw_size(choices, contract, name, 1, high);
  if (contains(contract.recompiles_on, name)) return wanted;
  const auto height =
      wanted < 8 ? static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(wanted))) : wanted / 8 * 8;
  return contract.limit(name).allows(height) ? height : wanted;
}

int64_t draw_real_count(Choices& choices, int64_t height) {
  const std::array<int64_t, 4> edges{height, 0, std::min<int64_t>(1, height),
                                     std::max<int64_t>(0, height - 1)};
  const int kind = choices.weighted({2, 1, 1, 2, 4});
  return kind < 4 ? edges[kind] : choices.between(0, height);
}

bool draw_alone(Choices& choices, const Contract& contract) {
  return contract.batch_invariant && choices.one_in(24);
}

}  // namespace warpsift
