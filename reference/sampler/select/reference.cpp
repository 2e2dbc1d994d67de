#include "reference/sampler/select/reference.hpp"

#include <cmath>
#include <vector>

namespace warpsift::sampler {
namespace {

bool is_subnormal(float value) { return std::fpclassify(value) == FP_SUBNORMAL; }

/// One way in which a kernel may compare scores.
struct Comparator {
  bool zeros_apart;
  bool flushes;

  /// A number that orders as the score does.
  double rank(float score) const {
    if (flushes && is_subnormal(score)) score = std::copysign(0.0F, score);
    return zeros_apart && score == 0 ? std::copysign(1e-300, score) : score;
  }
};

/// Returns the inversion that `find` reports under the exact comparison, unless it reports none under some
/// other comparison that the rules allow.
template <class Find>
std::optional<Inversion> under_every_comparator(const SelectRules& rules, Find find) {
  const bool zeros_apart = rules.signed_zeros == SignedZeros::either;
  const bool flushes = rules.subnormals == Subnormals::flushed;
  const std::optional<Inversion> plain = find(Comparator{false, false});
  if (!plain) return std::nullopt;
  for (const Comparator comparator :
       {Comparator{zeros_apart, false}, {false, flushes}, {zeros_apart, flushes}}) {
    if (!find(comparator)) return std::nullopt;
  }
  return plain;
}

}  // namespace

std::optional<int64_t> first_invalid_pick(std::span<const int64_t> picks, int64_t length) {
  std::vector<bool> seen(length);
  for (int64_t place = 0; place < std::ssize(picks); ++place) {
    const int64_t index = picks[place];
    if (index < 0 || index >= length || seen[index]) return place;
    seen[index] = true;
  }
  return std::nullopt;
}

std::optional<Inversion> wrongly_left_out(std::span<const float> scores, std::span<const int64_t> picks,
                                          const SelectRules& rules) {
  if (picks.empty()) return std::nullopt;
  std::vector<bool> picked(scores.size());
  for (const int64_t index : picks) picked[index] = true;

  return under_every_comparator(rules, [&](Comparator comparator) -> std::optional<Inversion> {
    const auto outranks = [&](int64_t a, int64_t b) {
      const double first = comparator.rank(scores[a]);
      const double second = comparator.rank(scores[b]);
      if (first != second) return first > second;
      return rules.ties == SelectTies::lowest_index ? a < b
                                                    : rules.ties == SelectTies::highest_index && a > b;
    };
    int64_t worst = picks.front();
    for (const int64_t index : picks) worst = outranks(worst, index) ? index : worst;
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      if (outranks(index, worst) && !picked[index]) return Inversion{index, worst};
    }
    return std::nullopt;
  });
}

std::optional<Inversion> wrongly_ordered(std::span<const float> scores, std::span<const int64_t> picks,
                                         const SelectRules& rules) {
  if (rules.order == SelectOrder::unspecified) return std::nullopt;
  return under_every_comparator(rules, [&](Comparator comparator) -> std::optional<Inversion> {
    const auto comes_before = [&](int64_t a, int64_t b) {
      if (rules.order == SelectOrder::by_index) return a < b;
      const double first = comparator.rank(scores[a]);
      const double second = comparator.rank(scores[b]);
      return first > second || (first == second && rules.order == SelectOrder::stable && a < b);
    };
    for (std::size_t i = 1; i < picks.size(); ++i) {
      if (comes_before(picks[i], picks[i - 1])) return Inversion{picks[i], picks[i - 1]};
    }
    return std::nullopt;
  });
}

bool reports_score(float value, float score, const SelectRules& rules) {
  return value == score || (value == 0 && is_subnormal(score) && rules.subnormals == Subnormals::flushed);
}

}  // namespace warpsift::sampler
