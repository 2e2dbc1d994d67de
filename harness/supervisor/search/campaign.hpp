#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "harness/shared/feedback.hpp"
#include "harness/supervisor/clock.hpp"

namespace warpsift {

class ReportBuilder;
class Target;
class Triage;
class WorkerPool;

/// How long a campaign runs, and what guides it.
struct CampaignOptions {
  Seconds time{60};
  std::optional<int64_t> max_cases;
  std::vector<Feedback> feedback{Feedback::oracle, Feedback::edges, Feedback::branches,
                                 Feedback::comparisons};
  bool sanitize = false;  ///< Cases with new coverage also run under compute-sanitizer.
  bool fail_fast = false;
};

/// Runs libFuzzer in the pool's workers, and hands each failure to `triage`. Seeds are loaded from `corpus`
/// and saved there, and the target gets that corpus's other cases as samples to vary.
void run_campaign(Target& target, WorkerPool& workers, ReportBuilder& builder, Triage& triage,
                  const std::filesystem::path& corpus, const CampaignOptions& options);

}  // namespace warpsift
