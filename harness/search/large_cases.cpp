#include "harness/search/large_cases.hpp"

#include <algorithm>
#include <functional>

namespace warpsift {
namespace {

/// The ratio of one budget to the one before it.
constexpr int64_t growth = 4;
constexpr int64_t first_large_budget = 1 << 16;
/// A size counts as large from here on.
constexpr int64_t large_size = 32;

}  // namespace

LargeCases::LargeCases(const InputFactory& factory, Cost longest)
    : factory_(factory),
      longest_(longest),
      small_{std::max(large_budget, factory.plan().min_elements)},
      sizes_(factory.entry().op->spec.sizes.size()) {
  const int64_t most = most_fuzz_elements(factory.plan(), factory.entry());
  for (int64_t budget = first_large_budget;; budget *= growth) {
    if (std::min(budget, most) > small_budget()) budgets_.push_back({std::min(budget, most)});
    if (budget >= most) break;
  }
}

Cost LargeCases::expected_cost(std::size_t place) const {
  const Budget& budget = budgets_[place];
  const Cost smaller =
      place > 0 ? expected_cost(place - 1) : small_.spent / std::max<int64_t>(1, small_.cases);
  // The estimate from the next smaller budget counts as one more case, since costs vary widely within a
  // budget.
  return (budget.spent + growth * smaller) / (budget.cases + 1);
}

bool LargeCases::is_safe(std::size_t place) const {
  constexpr int64_t least_evidence = 3;
  return budgets_[place].elements <= factory_.plan().max_elements ||
         ((place > 0 ? budgets_[place - 1] : small_).cases >= least_evidence &&
          expected_cost(place) <= longest_);
}

std::optional<std::size_t> LargeCases::next() const {
  const auto end_of_turn = [&](std::size_t place) {
    return budgets_[place].spent + budgets_[place].forfeited + expected_cost(place);
  };
  std::optional<std::size_t> first;
  for (std::size_t place = 0; place < budgets_.size() && is_safe(place); ++place) {
    if (!first || end_of_turn(place) < end_of_turn(*first)) first = place;
  }
  return first;
}

std::optional<Candidate> LargeCases::draw(std::size_t place) {
  const int64_t budget = budgets_[place].elements;
  for (int tries = factory_.random().one_in(3) ? 4 : 0; tries > 0; --tries) {
    if (auto candidate = draw_with_two_large_sizes(budget)) return candidate;
  }
  return factory_.redraw({.budget = budget});
}

/// A generator tends to give most of a budget to the size that it draws first, so this pins two sizes to
/// large values.
std::optional<Candidate> LargeCases::draw_with_two_large_sizes(int64_t budget) const {
  Choices& random = factory_.random();
  const Entry& entry = factory_.entry();
  std::vector<std::size_t> sizes;
  for (std::size_t size = 0; size < sizes_.size(); ++size) {
    if (sizes_[size].most > large_size)
      sizes.insert(sizes.end() - random.between(0, std::ssize(sizes)), size);
  }
  if (sizes.size() < 2) return std::nullopt;

  const auto pin = [&](std::size_t size, int64_t high) {
    high = std::clamp<int64_t>(high, 1, sizes_[size].most);
    return PinnedSize{size,
                      draw_size(random, entry.contract, entry.op->spec.sizes[size], high / 2 + 1, high)};
  };
  const int64_t longest_first = std::clamp(budget / large_size, large_size, sizes_[sizes[0]].most);
  const PinnedSize first = pin(sizes[0], random.spread(large_size, longest_first));
  const PinnedSize second = pin(sizes[1], budget / first.value);
  std::optional<Candidate> candidate =
      factory_.redraw({.budget = random.one_in(2) ? budget : 1024, .pins = {first, second}});
  if (!candidate || candidate->input->elements > 2.0 * static_cast<double>(budget)) return std::nullopt;
  return candidate;
}

void LargeCases::charge(std::size_t place, Cost cost) {
  budgets_[place].spent += cost;
  ++budgets_[place].cases;
}

void LargeCases::add(const Input& input, Cost cost) {
  for (std::size_t size = 0; size < sizes_.size(); ++size) {
    SizeRecord& record = sizes_[size];
    const int64_t value = input.sizes[size];
    if (input.constraints.pins.empty()) record.most = std::max(record.most, input.most[size]);
    if (value == 0) continue;
    const double unit = static_cast<double>(cost.count()) / static_cast<double>(value);
    if (record.least_unit_cost == 0 || unit < record.least_unit_cost) record.least_unit_cost = unit;
    if (value <= large_budget || 4.0 * static_cast<double>(value) < input.elements) continue;
    record.dominant_cost += cost;
    record.dominant_sum += value;
  }
  if (input.elements > static_cast<double>(small_budget())) return;
  small_.spent += cost;
  ++small_.cases;
}

bool LargeCases::sizes_fit(std::span<const int64_t> sizes, Cost allowed) const {
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    const SizeRecord& record = sizes_[size];
    const auto value = static_cast<double>(sizes[size]);
    if (record.least_unit_cost * value > static_cast<double>(allowed.count())) return false;
    // Beyond the sizes that `check` draws, the estimate uses the average cost instead of the lowest.
    if (sizes[size] > factory_.plan().max_elements &&
        (record.dominant_sum == 0 ||
         record.dominant_cost * (value / static_cast<double>(record.dominant_sum)) >
             std::min(allowed, longest_)))
      return false;
  }
  return true;
}

bool LargeCases::sizes_are_usual(std::span<const int64_t> sizes) const {
  return std::ranges::equal(sizes, sizes_, std::less_equal(), {}, &SizeRecord::most);
}

double LargeCases::affordable_elements(Cost allowed) const {
  int64_t elements = small_budget();
  for (std::size_t place = 0; place < budgets_.size(); ++place) {
    if (!is_safe(place) || (place > 0 && expected_cost(place) > allowed)) break;
    elements = budgets_[place].elements;
  }
  return static_cast<double>(elements);
}

}  // namespace warpsift
