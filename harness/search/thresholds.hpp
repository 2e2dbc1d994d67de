#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "emulator/control.h"
#include "harness/search/mutation.hpp"

namespace warpsift {

/// An integer comparison that the emulator saw in a kernel.
using KernelComparison = warpsift_emulator_comparison;

/// Steers cases towards the thresholds of an entry point's kernels.
///
/// A comparison whose operands have never been equal marks a limit that no case has reached, such as the
/// length of a tile or the capacity of a buffer. The case that came closest is varied until the operands are
/// equal, and then until each has been the larger. Most variations change a size that correlates with the
/// operands.
class Thresholds {
 public:
  /// Records a case that passed. Returns the values of sizes that it has shown to be thresholds.
  std::vector<PinnedSize> add(const InputPointer& input, std::span<const KernelComparison> comparisons,
                              Cost cost, Choices& random);

  /// The index of the unreached threshold that has had the least time, unless all seem out of reach for now.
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
    int misses = 0;   // Cases in which neither operand was the size.
  };

  struct Goal {
    uint8_t orders = 0;   // Which of less, equal and greater have occurred in any case.
    bool moves = false;   // Its operands depend on the case.
    bool uniform = true;  // They have been the same in all threads of a warp.
    KernelComparison closest{};
    InputPointer holder;  // The case of `closest`. There is none once the goal is reached.
    Cost holder_cost{};
    // The correlation of each size with the operands' ratio, both as logarithms.
    std::vector<Correlation> with_size;
    std::vector<Match> matches;  // By size.
    Cost spent{};
    int64_t misses = 0;  // Variations since a case last came closer.
  };

  static void correlate(Goal& goal, const KernelComparison& comparison, std::span<const double> log_sizes);
  static void match_sizes(Goal& goal, const KernelComparison& comparison, const Input& input,
                          std::vector<PinnedSize>& found);
  static std::optional<PinnedSize> size_at_threshold(const Goal& goal, const Input& input);
  static std::size_t likely_size(const Goal& goal, Choices& random);

  std::unordered_map<uint64_t, std::size_t> places_;  // The index of each comparison's goal, by its site.
  std::vector<Goal> goals_;
  int64_t cases_ = 0;
};

}  // namespace warpsift
