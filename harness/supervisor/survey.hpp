#pragma once

#include "harness/supervisor/corpus.hpp"
#include "harness/supervisor/sweep.hpp"
#include "harness/supervisor/triage.hpp"

namespace warpsift {

/// The cases of `check` on one target: the saved ones, and then the generated ones.
class Survey {
 public:
  /// `cases` says how many to generate, by entry point. One with none at all is left out.
  Survey(Session& session, const std::vector<std::optional<int64_t>>& cases, const Sweep::Screen& screen);

  /// Runs them all, and counts them in the report.
  void run(const std::vector<SavedCase>& saved);

  /// Then turns into findings the failures that were screened as one of `statuses`, in that order.
  void triage(Triage& triage, const std::vector<Status>& statuses);

  const Sweep& sweep() const { return sweep_; }

 private:
  Session& session_;
  std::vector<std::optional<int64_t>> cases_;
  Sweep::Screen screen_;
  Sweep sweep_;
  std::vector<std::vector<Sweep::Group>> failures_;  // By entry point.
};

}  // namespace warpsift
