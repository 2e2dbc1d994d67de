#include "harness/search/thresholds.hpp"

#include <algorithm>
#include <cmath>

namespace warpsift {
namespace {

constexpr uint8_t every_order = WARPSIFT_EMULATOR_LESS | WARPSIFT_EMULATOR_EQUAL | WARPSIFT_EMULATOR_GREATER;
/// Larger operands are addresses, hashes or the bits of floats, which no size leads to.
constexpr int64_t largest_operand = int64_t{1} << 26;
/// The generators reach smaller sizes often enough by themselves.
constexpr int64_t least_size_threshold = 48;

bool is_equal(uint8_t orders) { return (orders & WARPSIFT_EMULATOR_EQUAL) != 0; }

/// Whether a comparison has a pair of unequal operands that could be counts or positions.
bool has_gap(const KernelComparison& comparison) {
  const auto modest = [](int64_t operand) { return operand > -largest_operand && operand < largest_operand; };
  return !is_equal(comparison.orders) && comparison.left != comparison.right && modest(comparison.left) &&
         modest(comparison.right);
}

int64_t gap_of(const KernelComparison& comparison) { return std::abs(comparison.left - comparison.right); }

double magnitude(int64_t value) { return std::max(0.5, std::abs(static_cast<double>(value))); }

}  // namespace

void Thresholds::Correlation::add(double x, double y) {
  ++count_;
  x_ += x;
  y_ += y;
  xx_ += x * x;
  xy_ += x * y;
  yy_ += y * y;
}

double Thresholds::Correlation::value() const {
  const double spread = (count_ * xx_ - x_ * x_) * (count_ * yy_ - y_ * y_);
  return spread > 1e-6 ? (count_ * xy_ - x_ * y_) / std::sqrt(spread) : 0;
}

std::vector<PinnedSize> Thresholds::add(const InputPointer& input,
                                        std::span<const KernelComparison> comparisons, Cost cost,
                                        Choices& random) {
  ++cases_;
  std::vector<PinnedSize> found;
  std::vector<double> log_sizes;
  for (const int64_t size : input->sizes) log_sizes.push_back(std::log(magnitude(size)));

  for (const KernelComparison& comparison : comparisons) {
    const auto [place, is_new] = places_.try_emplace(comparison.site, goals_.size());
    Goal& goal = is_new ? goals_.emplace_back() : goals_[place->second];
    const bool was_equal = is_equal(goal.orders);
    goal.orders |= comparison.orders;
    if (!was_equal && is_equal(comparison.orders) && goal.holder) {
      if (const std::optional<PinnedSize> pin = size_at_threshold(goal, *input)) found.push_back(*pin);
      goal.holder = input;
      goal.misses = 0;
    }
    if (goal.orders == every_order) goal.holder.reset();
    if (is_equal(goal.orders) || !has_gap(comparison)) continue;

    correlate(goal, comparison, log_sizes);
    const int64_t gain = goal.holder ? gap_of(goal.closest) - gap_of(comparison) : 1;
    goal.moves |= goal.holder && gain != 0;
    goal.uniform &= comparison.uniform != 0;
    if (goal.uniform) match_sizes(goal, comparison, *input, found);
    if (gain > 0) goal.misses = 0;
    if (gain > 0 || (gain == 0 && goal.moves && walk_moves(random, goal.holder_cost, cost))) {
      goal.closest = comparison;
      goal.holder = input;
      goal.holder_cost = cost;
    }
  }
  return found;
}

void Thresholds::correlate(Goal& goal, const KernelComparison& comparison,
                           std::span<const double> log_sizes) {
  const double log_ratio = std::log(magnitude(comparison.left) / magnitude(comparison.right));
  goal.with_size.resize(log_sizes.size());
  for (std::size_t size = 0; size < log_sizes.size(); ++size)
    goal.with_size[size].add(log_sizes[size], log_ratio);
}

/// Finds a size that is compared with a constant. This needs no case in which the two are equal. It also
/// works for a length in the data that equals the size only in some cases.
void Thresholds::match_sizes(Goal& goal, const KernelComparison& comparison, const Input& input,
                             std::vector<PinnedSize>& found) {
  // Two numbers are sometimes equal by chance, and small ones often.
  constexpr int64_t least_telling = 9;
  constexpr int enough_repeats = 2;
  constexpr int most_misses = 24;
  goal.matches.resize(input.sizes.size());
  for (std::size_t size = 0; size < input.sizes.size(); ++size) {
    const int64_t value = input.sizes[size];
    Match& match = goal.matches[size];
    if (value < least_telling || value == match.size || match.misses > most_misses) continue;
    if (value != comparison.left && value != comparison.right) {
      ++match.misses;
      continue;
    }
    const int64_t other = comparison.left + comparison.right - value;
    match = {value, other, other == match.other_operand ? match.repeats + 1 : 0, match.misses};
    if (match.repeats == enough_repeats && other >= least_size_threshold) found.push_back({size, other});
  }
}

/// If one size alone decides a comparison, returns its value in `input`, the first case with equal operands.
std::optional<PinnedSize> Thresholds::size_at_threshold(const Goal& goal, const Input& input) {
  // A comparison that differs between threads is a bound on a thread's index, and nearly every size meets it.
  if (!goal.uniform) return std::nullopt;
  for (std::size_t size = 0; size < input.sizes.size(); ++size) {
    const int64_t before = goal.holder->sizes[size];
    const int64_t now = input.sizes[size];
    if (now < least_size_threshold || now == before) continue;
    // The size decides the comparison if it has moved by the gap between the operands, or by their ratio.
    const double ratio = std::abs(std::log(magnitude(goal.closest.left) / magnitude(goal.closest.right)));
    const double mismatch = std::abs(std::abs(std::log(magnitude(now) / magnitude(before))) - ratio);
    const double slack = std::abs(goal.with_size[size].value()) > 0.9 ? ratio / 8 : 1e-9;
    if (std::abs(now - before) == gap_of(goal.closest) || mismatch <= slack) return PinnedSize{size, now};
  }
  return std::nullopt;
}

std::optional<std::size_t> Thresholds::least_served() const {
  // Many comparisons can never be equal, so each gets a limited number of tries. A longer campaign allows
  // more.
  const int64_t most_misses = 16 + cases_ / 256;
  // A comparison that is the same in a whole warp is more likely to be a threshold, so it gets more time.
  const auto weighed = [](const Goal& goal) { return goal.spent * (goal.uniform ? 1 : 8); };
  std::optional<std::size_t> least;
  for (std::size_t place = 0; place < goals_.size(); ++place) {
    const Goal& goal = goals_[place];
    if (!goal.holder || !goal.moves || goal.misses >= most_misses) continue;
    if (!least || weighed(goal) < weighed(goals_[*least])) least = place;
  }
  return least;
}

std::size_t Thresholds::likely_size(const Goal& goal, Choices& random) {
  const std::vector<int64_t>& sizes = goal.holder->sizes;
  std::size_t likeliest = 0;
  double best = -1;
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    const bool is_operand = sizes[size] == goal.closest.left || sizes[size] == goal.closest.right;
    const double evidence = std::abs(goal.with_size[size].value()) + (is_operand ? 0.5 : 0);
    const double score = (0.1 + evidence) * static_cast<double>(random.between(1, 64));
    if (score > best) std::tie(best, likeliest) = std::pair(score, size);
  }
  return likeliest;
}

Mutation Thresholds::approach(std::size_t place, const InputFactory& factory) {
  Choices& random = factory.random();
  Goal& goal = goals_[place];
  ++goal.misses;
  const Input& parent = *goal.holder;
  const int64_t gap = is_equal(goal.orders) ? 0 : gap_of(goal.closest);
  if (gap == 0 && !parent.constraints.pins.empty() && random.one_in(2)) {
    const PinnedSize steered = parent.constraints.pins.front();
    return resized(factory, parent,
                   {steered.size, steered.value + random.pick({1, 1, -1}) * random.spread(1, 8)});
  }
  if (random.one_in(5)) return nudged(factory, parent, gap + random.between(gap == 0 ? 1 : 0, 1));
  if (parent.sizes.empty() || gap == 0 || random.one_in(5)) return mutated(factory, parent);

  const std::size_t size = likely_size(goal, random);
  const int64_t value = parent.sizes[size];
  // `moving` is the operand that grows with the size, and `wanted` is the value that it should take.
  int64_t moving = goal.closest.left;
  int64_t wanted = goal.closest.right;
  if (value == wanted || (value != moving && goal.with_size[size].value() < 0)) std::swap(moving, wanted);
  // Usually the step goes the whole way. Half a step leaves the rest to another size, and a longer step gets
  // past an operand that moves in strides.
  const double way = random.pick({1.0, 1.0, 1.0, 0.5, 1.02});
  const double factor = std::pow(magnitude(wanted) / magnitude(moving), way);
  const auto scaled = std::llround(std::min(static_cast<double>(value) * factor, double{largest_operand}));
  const int64_t shifted = value + wanted - moving;
  return resized(factory, parent,
                 {size, scaled == value || wanted <= 0 || random.one_in(4) ? shifted : scaled});
}

}  // namespace warpsift
