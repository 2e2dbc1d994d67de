// Draws the sizes of a case one at a time, each within the room that the others leave.
#include <algorithm>
#include <bit>
#include <numeric>

#include "generators/domains/draw.hpp"

namespace warpsift::schema {
namespace {

/// The upper bound of a size that has no max and that no tensor bounds.
constexpr int64_t usual_most = 1 << 20;
/// The reference holds several copies of each tensor in float64, so a case stays below the largest budgets.
constexpr int64_t most_room = 1 << 23;
/// This many steps of the reference count as one element of the budget.
constexpr int64_t work_per_element = 16;

/// The least value of at least `size` that a limit allows, if there is one.
std::optional<int64_t> next_allowed(const Limit& limit, int64_t size) {
  size = std::max(size, limit.min);
  int64_t next = (size + limit.multiple_of - 1) / limit.multiple_of * limit.multiple_of;
  if (!limit.values.empty()) next = Limit::none + 1;
  for (const int64_t value : limit.values) next = value >= size ? std::min(next, value) : next;
  return next <= limit.max ? std::optional(next) : std::nullopt;
}

Limit both_limits(const Limit& one, const Limit& other) {
  Limit limit{std::max(one.min, other.min), std::min(one.max, other.max),
              std::lcm(one.multiple_of, std::min<int64_t>(other.multiple_of, INT32_MAX))};
  const std::vector<int64_t>& listed = one.values.empty() ? other.values : one.values;
  std::ranges::copy_if(listed, std::back_inserter(limit.values),
                       [&](int64_t value) { return one.allows(value) && other.allows(value); });
  limit.max = std::max(limit.max, limit.min);
  return limit;
}

/// The last value from `low` to `high` of which `holds` is true, given that it is true up to some point.
/// Without any, it is `low`.
template <class ArgumentKind>
int64_t last_where(int64_t low, int64_t high, const ArgumentKind& holds) {
  for (int64_t step = 1; step > 0;) {
    const bool further = step <= high - low && holds(low + step);
    if (further) low += step;
    if (!further) high = std::min(high, low + step - 1);
    step = further ? std::min(2 * step, high - low) : step / 2;
  }
  return low;
}

class SizeDraw {
 public:
  SizeDraw(const Scope& scope, const Recipe& recipe)
      : schema_(*scope.contract.schema),
        expansion_(schema_, recipe),
        requirements_(requirements_of(schema_, recipe, &scope.contract)),
        drawn_(schema_.sizes.size()) {
    limits_.recompiles_on = scope.contract.recompiles_on;
    for (std::size_t size = 0; size < drawn_.size(); ++size) {
      const std::string& name = schema_.size_names[size];
      Limit& limit = limits_.limits[name] =
          both_limits(schema_.sizes[size].limit, scope.contract.limit(name));
      limit.values = listed_sizes(limits_, name, schema_.sizes[size].typical);
      by_size_.push_back(&limit);
      sizes_.push_back(next_allowed(limit, 1).value_or(limit.min));
    }
    // An op whose least case is large would otherwise get little but that case.
    const int64_t least = elements_at(completed(sizes_).value_or(sizes_));
    const int64_t widened = std::min<int64_t>(least * std::min<int64_t>(scope.elements / 2, 64), 1 << 16);
    room_ = std::min({std::max(scope.elements, widened), most_room, scope.contract.limit("elements").max});
  }

  Sizes draw(Choices& choices) {
    std::vector<std::size_t> order;
    for (std::size_t size = 0; size < drawn_.size(); ++size) {
      if (expansion_.uses(size)) order.insert(order.end() - choices.between(0, std::ssize(order)), size);
    }
    // Typical sizes are large, so they only fit if they are drawn before the others use up the budget.
    if (choices.one_in(2))
      std::ranges::stable_partition(order,
                                    [&](std::size_t size) { return !schema_.sizes[size].typical.empty(); });
    const bool balanced = choices.one_in(2);
    for (std::size_t i = 0; i < order.size(); ++i)
      draw_one(choices, order[i], balanced ? order.size() - i : 1);
    return completed(sizes_).value_or(sizes_);
  }

  int64_t elements_at(const Sizes& sizes) const {
    int64_t most = schema_.work ? (*schema_.work)(sizes) / work_per_element : 0;
    for (const Argument* argument : expansion_.arguments())
      most = std::max(most, argument->elements_at(sizes));
    return most;
  }

 private:
  /// `sharers` is the number of sizes, this one included, that should get a fair share of the budget.
  void draw_one(Choices& choices, std::size_t size, std::size_t sharers) {
    const int64_t low = completed(sizes_).value_or(sizes_)[size];
    drawn_[size] = true;
    const Size& declared = schema_.sizes[size];
    const int64_t most = declared.has_max ? declared.limit.max : std::max(usual_most, room_);
    int64_t high = last_where(low, most, [&](int64_t value) {
      Sizes trial = sizes_;
      trial[size] = value;
      const std::optional<Sizes> whole = completed(std::move(trial));
      return whole && elements_at(*whole) <= room_;
    });
    if (sharers > 2 && declared.typical.empty()) {
      const auto bits = std::bit_width(static_cast<uint64_t>(high / std::max<int64_t>(1, low)));
      high = std::min(high, std::max<int64_t>(1, low) << (2 + bits / sharers));
    }
    const bool may_be_zero = size != schema_.batch && low == next_allowed(*by_size_[size], 1);
    sizes_[size] =
        draw_size(choices, limits_, schema_.size_names[size], may_be_zero ? 0 : low, high, declared.typical);
  }

  /// Raises the sizes that are not yet drawn until every requirement holds, if that can be done.
  std::optional<Sizes> completed(Sizes sizes) const {
    for (std::size_t round = 0; round <= sizes.size(); ++round) {
      bool changed = false;
      for (const Requirement& requirement : requirements_) {
        if (requirement.holds(sizes)) continue;
        const auto raises = [&](std::size_t size) {
          return !drawn_[size] && raise(sizes, size, requirement);
        };
        if (std::ranges::none_of(requirement.more.sizes(), raises)) return std::nullopt;
        changed = true;
      }
      if (!changed) return sizes;
    }
    return std::nullopt;
  }

  bool raise(Sizes& sizes, std::size_t size, const Requirement& requirement) const {
    const int64_t start = sizes[size];
    const int64_t last_short = last_where(start, by_size_[size]->max, [&](int64_t value) {
      sizes[size] = value;
      return !requirement.holds(sizes);
    });
    const std::optional<int64_t> enough = next_allowed(*by_size_[size], last_short + 1);
    sizes[size] = enough.value_or(start);
    return enough.has_value();
  }

  const Schema& schema_;
  Expansion expansion_;  // Used only to tell which arguments are passed.
  std::vector<Requirement> requirements_;
  Contract limits_;  // Holds the intersection of the schema's limits and the contract's.
  std::vector<const Limit*> by_size_;
  Sizes sizes_;  // A size that is not yet drawn has its least value.
  std::vector<bool> drawn_;
  int64_t room_ = 0;
};

}  // namespace

void draw_sizes(Choices& choices, const Scope& scope, Recipe& recipe) {
  SizeDraw drawing(scope, recipe);
  const Sizes sizes = drawing.draw(choices);
  // Each size was given room for the least that its limit allows, so only this shows a case past its budget.
  choices.note_size("elements", drawing.elements_at(sizes), scope.elements);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    recipe.sizes[scope.contract.schema->size_names[i]] = sizes[i];
}

}  // namespace warpsift::schema
