#pragma once

#include <array>
#include <functional>

#include "harness/search/large_cases.hpp"
#include "harness/search/path_edge_cases.hpp"
#include "harness/search/rare_features.hpp"
#include "harness/search/thresholds.hpp"
#include "harness/shared/messages.hpp"

namespace warpsift {

/// The ways to obtain a case. `seed` is an input of another run or worker, and `bytes` is libFuzzer's own
/// mutation of an input in its corpus.
enum class Strategy { small, large, edge, threshold, rare, bytes, seed };

/// A case to run, and why it was made.
struct Trial {
  Candidate candidate;
  Strategy strategy = Strategy::seed;
  std::size_t place = 0;  ///< The index of the budget, edge, threshold or feature within that strategy.
};

/// What a case showed, if it passed.
struct Observation {
  std::span<const Feature> features;
  std::span<const KernelComparison> comparisons;
};

/// Decides which cases of one entry point to run. Each strategy that has work gets a fixed share of the time.
class EntrySearch {
 public:
  /// The plan and `random` must outlive it. `clock` gives the time since any fixed moment.
  EntrySearch(const Plan& plan, const Entry& entry, Choices& random, SizeClass size_class, Cost longest_case,
              std::function<Cost()> clock);
  EntrySearch(const EntrySearch&) = delete;
  EntrySearch& operator=(const EntrySearch&) = delete;

  const InputFactory& factory() const { return factory_; }
  void add_edge(SizeConstraints edge) { edges_.add(std::move(edge)); }

  /// Makes the next case, with any strategy but `bytes` and `seed`.
  Trial next();
  /// Whether libFuzzer's own mutations have had less than their share.
  bool wants_bytes() const { return !declines_most() && progress_of(Strategy::bytes) < now_; }
  /// Whether a case of this size suits the worker's size class, and is affordable given the time that the
  /// campaign has had so far.
  bool admits(double elements) const;

  /// Charges the time of a case to the strategy that made it.
  ///
  /// A run's verdict depends on the share of its cases that the target declines. So a strategy must neither
  /// fill the run with declined cases, nor hide the fact that most random cases are declined.
  void charge(Strategy strategy, std::size_t place, Cost cost, bool declined);

  struct NewCoverage {
    std::vector<Feature> features;       ///< The features that no earlier case had.
    std::vector<PinnedSize> thresholds;  ///< Sizes at which a comparison in a kernel changes its result.
  };
  /// Learns from a case that passed. One that failed is not varied, or the search would dwell on its bug.
  NewCoverage learn(const InputPointer& input, const Observation& observation, Cost cost);

 private:
  static constexpr std::size_t strategies = static_cast<std::size_t>(Strategy::seed);

  /// The time that a strategy has had, divided by its share.
  Cost progress_of(Strategy strategy) const { return progress_[static_cast<std::size_t>(strategy)]; }
  bool declines_most() const { return 2 * small_declined_ > small_cases_; }
  void advance(Strategy strategy, std::size_t place, Cost cost);
  bool is_affordable(const Input& input) const;
  /// The index of the strategy's next budget, edge, threshold or feature, or nothing if it has no work.
  std::optional<std::size_t> work_of(Strategy strategy) const;
  std::optional<Candidate> draw(Strategy strategy, std::size_t place);
  /// Charges a strategy for a turn that gave no case, so that it does not get every later turn too.
  void pass_over(Strategy strategy, std::size_t place, Cost cost);
  std::optional<Candidate> drawn_if_admitted(Mutation mutation) const;

  InputFactory factory_;
  SizeClass size_class_;
  std::function<Cost()> clock_;
  LargeCases large_;
  PathEdgeCases edges_;
  Thresholds thresholds_;
  RareFeatures features_;
  std::array<Cost, strategies> progress_{};
  Cost now_{};  // The progress of the strategy that was last chosen.
  Cost total_{};
  int64_t cases_ = 0;
  int64_t small_cases_ = 0;
  int64_t small_declined_ = 0;
};

}  // namespace warpsift
