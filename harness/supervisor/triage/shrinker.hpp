#pragma once

#include <functional>
#include <set>

#include "harness/op.hpp"

namespace warpsift {

/// Looks for the smallest case that still fails, by editing its history, its steps and its recipe.
class CaseShrinker {
 public:
  /// `still_fails` may throw to end the search; `best` then holds what was reached.
  CaseShrinker(Case start, const Contract& contract, std::function<bool(const Case&)> still_fails);

  const Case& best() const { return best_; }

  /// Runs a candidate, unless it is invalid, is outside the contract or has been tried. Keeps it if it fails.
  bool offer(const Case& candidate);

  /// Repeats every pass until none makes progress.
  void finish();

 private:
  /// Shrinks the part of the best case that `part` picks: itself, or one of the cases before it.
  void shrink_part(const std::function<Case&(Case&)>& part);

  const Contract& contract_;
  std::function<bool(const Case&)> still_fails_;
  Case best_;
  std::set<uint64_t> tried_;
  int64_t improvements_ = 0;
};

}  // namespace warpsift
