#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "emulator/control.h"
#include "harness/search/mutation.hpp"

namespace warpsift {

using Comparison = warpsift_emulator_comparison;

/// Steers cases towards the thresholds of an entry point's kernels.
///
/// A comparison of integers that have never been equal marks a limit that no case has reached, such as the
/// length of a tile or the room in a buffer. The case that came closest is varied until they are equal, and
/// then until they have been in both orders. Most variations change a size that moves with the operands.
class Thresholds {
 public:
  /// Notes a case that passed. Returns the sizes that it has shown to be thresholds themselves.
  std::vector<PinnedSize> add(const InputPointer& input, std::span<const Comparison> comparisons, Cost cost,
                              Choices& random);

  /// The place of the unreached threshold that has had the least time, unless all seem out of reach for now.
  std::optional<std::size_t> least_served() const;
  Mutation approach(std::size_t place, const InputFactory& factory);
  void charge(std::size_t place, Cost cost) { goals_[place].spent += cost; }

 private:
  /// The correlation of two series.
  class Correlation {
   public:
    void add(double x, double y);
    double value() const;

   private:
    double count_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0, yy_ = 0;
  };

  /// The latest case in which one operand was a size.
  struct Match {
    int64_t size = 0;
    int64_t other_operand = 0;
    int repeats = 0;  // Cases in a row with another value of the size, and the same other operand.
    int misses = 0;   // Cases in which the size was no operand.
  };

  struct Goal {
    uint8_t orders = 0;   // In all cases so far.
    bool moves = false;   // Its operands depend on the case.
    bool uniform = true;  // They have been the same in all threads of a warp.
    Comparison closest{};
    InputPointer holder;  // The case of `closest`. There is none once the goal is reached.
    Cost holder_cost{};
    std::vector<Correlation> with_size;  // Of the logarithms of each size and of the operands' ratio.
    std::vector<Match> matches;          // By size.
    Cost spent{};
    int64_t misses = 0;  // Variations since a case last came closer.
  };

  static void correlate(Goal& goal, const Comparison& comparison, std::span<const double> log_sizes);
  static void match_sizes(Goal& goal, const Comparison& comparison, const Input& input,
                          std::vector<PinnedSize>& found);
  static std::optional<PinnedSize> size_at_threshold(const Goal& goal, const Input& input);
  static std::size_t likely_size(const Goal& goal, Choices& random);

  std::unordered_map<uint64_t, std::size_t> places_;  // By site.
  std::vector<Goal> goals_;
  int64_t cases_ = 0;
};

}  // namespace warpsift
