// The fuzzer's inputs, in a form that can be mutated choice by choice.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "harness/shared/size_constraints.hpp"

namespace warpsift {

/// The wall time that a case took, from drawing it to its verdict.
using Cost = std::chrono::nanoseconds;

/// One decision of a generator.
struct Choice {
  Choices::Site site;
  /// The number of options. A mutation sets it to 0 to have the choice made again at random.
  uint64_t count = 0;
  uint64_t value = 0;
};

/// The bytes from which a case is drawn, and what the generator did with them.
struct Input {
  std::vector<uint8_t> bytes;
  SizeConstraints constraints;
  std::vector<Choice> choices;
  std::vector<int64_t> sizes;  ///< In the order of the op's `sizes`, with 0 for one that was not drawn.
  std::vector<int64_t> most;   ///< The generator's upper bound for each size.
  int64_t budget = 0;
  double elements = 0;  ///< An estimate, which is above the budget if a pinned size is.
};
using InputPointer = std::shared_ptr<const Input>;

/// An input with its case.
struct Candidate {
  InputPointer input;
  Case value;
};

/// Draws the cases of one entry point. The plan must outlive it.
class InputFactory {
 public:
  InputFactory(const Plan& plan, const Entry& entry, Choices& random)
      : plan_(plan), entry_(entry), random_(random) {}

  const Plan& plan() const { return plan_; }
  const Entry& entry() const { return entry_; }
  Choices& random() const { return random_; }

  /// The case that `case_at` gives for these bytes.
  Candidate read(std::span<const uint8_t> bytes) const;
  /// A lower bound on that case's `elements`, found without drawing it.
  int64_t least_elements(std::span<const uint8_t> bytes) const;

  /// A random case whose budget is at most `most_budget`, or else the least that the plan allows.
  Candidate fresh(int64_t most_budget) const;

  /// Draws a case under these constraints, or nothing if they cannot be met. Each call site in the generator
  /// gets the answers that it got in `earlier`, in their order, and random ones after those.
  std::optional<Candidate> redraw(SizeConstraints constraints, std::vector<Choice> earlier = {}) const;

 private:
  const Plan& plan_;
  const Entry& entry_;
  Choices& random_;
};

/// Decides whether a random walk moves from its present input to a proposed one. It moves to a costlier input
/// less often, so that it spends about the same time on cheap and on costly cases.
bool walk_moves(Choices& random, Cost present, Cost proposed);

}  // namespace warpsift
