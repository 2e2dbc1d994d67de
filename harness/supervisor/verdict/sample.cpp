#include "harness/supervisor/verdict/sample.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "harness/supervisor/workers/jobs.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

/// The samples take this share of the campaign's time, but at least a second and at most `most_time`.
constexpr double sampling_share = 0.25;
constexpr Seconds least_sampling_time{1};

}  // namespace

std::string sample_digest(const DeviceInfo& device, const Plan& plan, std::size_t entry, int64_t cases) {
  const Entry& point = plan.entries[entry];
  uint64_t digest = plan.seed;
  const auto take = [&](const std::string& text) {
    digest = XXH3_64bits_withSeed(text.data(), text.size(), digest);
  };
  take(WARPSIFT_VERSION + device.name);
  take(compact_text(contract_json(point.op->spec, point.contract)));
  for (int64_t index = 0; index < cases; ++index)
    take(compact_text(case_json(case_at(plan, {entry, index}))));
  return fmt::format("{:016x}", digest);
}

void identify_cases(Outcomes& outcomes, const DeviceInfo& device, const Plan& plan, std::size_t entry) {
  outcomes.digest = sample_digest(device, plan, entry, outcomes.cases);
  outcomes.seed = plan.seed;
  outcomes.min_elements = plan.min_elements;
  outcomes.max_elements = plan.max_elements;
}

Outcomes run_sample(const Target& target, WorkerPool& workers, Plan drawing, std::size_t entry, int64_t cases,
                    Clock::time_point deadline) {
  drawing.entries[entry].samples.clear();
  Outcomes outcomes;
  const bool began_late = interrupted();
  workers.with_spare([&](Worker& worker) {
    // The seed also orders the emulator's threads.
    const TemporaryPlan judging(worker, with_contract(drawing, entry, target.entry(entry).contract));
    while (outcomes.cases < std::min(cases, most_outcomes) && Clock::now() < deadline &&
           interrupted() == began_late) {
      const Case value = case_at(drawing, {entry, outcomes.cases});
      const Verdict verdict = *run_until_failure(worker, entry, value, 1).reply.verdict;
      outcomes.add(verdict.outcome, verdict.failure ? verdict.failure->rule : "");
      if (verdict.failure && verdict.failure->check == Check::hang) break;
    }
  });
  identify_cases(outcomes, target.device(), drawing, entry);
  return outcomes;
}

void sample_failing_entries(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                            Seconds most_time, std::optional<int64_t> most_cases) {
  std::vector<std::size_t> failing;
  const Report report = builder.snapshot();
  for (std::size_t entry = 0; entry < target.entry_count(); ++entry) {
    // A sample ends at its first hang, so it cannot measure how often hangs occur.
    const auto has_rate = [&](const Finding& finding) {
      return finding.entry == report.entries[entry].name && finding.failure.check != Check::hang;
    };
    if (std::ranges::any_of(report.findings, has_rate)) failing.push_back(entry);
  }
  if (failing.empty()) return;

  const Seconds share = std::min(builder.elapsed() * sampling_share, most_time);
  const Seconds time = interrupted() ? least_sampling_time : std::max(least_sampling_time, share);
  Plan drawing = target.plan();
  drawing.seed = CaseOptions().seed;
  Jobs(builder, [] { return "measuring how often the findings fail"; }).run(1, [&](int) {
    workers.with_spare([](Worker& worker) { worker.ensure_started(); });
    for (const std::size_t entry : failing) {
      const int64_t cases = std::min(target.cases_for(entry), most_cases.value_or(INT64_MAX));
      const Outcomes outcomes =
          run_sample(target, workers, drawing, entry, cases, deadline_in(time / failing.size()));
      builder.edit([&](Report& current) { current.entries[entry].outcomes = outcomes; });
    }
  });
}

}  // namespace warpsift
