#include "harness/supervisor/search/check_runner.hpp"

#include <algorithm>

#include "harness/supervisor/search/saved_runs.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

std::vector<int64_t> zero_for_none(const std::vector<std::optional<int64_t>>& cases) {
  std::vector<int64_t> counts;
  for (const std::optional<int64_t>& count : cases) counts.push_back(count.value_or(0));
  return counts;
}

}  // namespace

CheckRunner::CheckRunner(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                         const std::vector<std::optional<int64_t>>& cases,
                         const std::vector<SavedCase>& saved, const Classifiers& classifiers, bool fail_fast)
    : target_(target),
      workers_(workers),
      builder_(builder),
      cases_(cases),
      saved_(saved),
      classifiers_(classifiers),
      batches_(target, workers, builder, zero_for_none(cases), classifiers, fail_fast),
      progress_(cases.size()),
      failures_(cases.size()) {
  builder_.edit([&](Report& report) {
    for (std::size_t entry = 0; entry < cases.size(); ++entry) {
      if (!cases[entry]) continue;
      EntryReport& line = report.entries[entry];
      line.planned = *cases[entry] +
                     std::ranges::count(saved, line.op, [](const SavedCase& each) { return each.value.op; });
      planned_ += line.planned;
    }
  });
}

void CheckRunner::run_saved_cases(Worker& worker, const Jobs& jobs,
                                  const std::vector<std::optional<int64_t>>& stage) {
  for (std::size_t entry = next_saved_entry_++; entry < cases_.size(); entry = next_saved_entry_++) {
    Progress& progress = progress_[entry];
    while (stage[entry] && !progress.paused && progress.saved < saved_.size()) {
      if (jobs.stopping()) return;
      std::optional<SavedFailure> failed =
          run_saved(builder_, worker, entry, saved_[progress.saved++], {.on_skip = classifiers_.skip});
      if (!failed) continue;
      failed->failing.status = classifiers_.failure(failed->failing);
      progress.paused = is_timeout(failed->failing.failure);
      if (progress.paused) batches_.pause(entry);
      failures_[entry].push_back(std::move(failed->failing));
    }
  }
}

void CheckRunner::run(const std::vector<std::optional<int64_t>>& stage) {
  for (std::size_t entry = 0; entry < stage.size(); ++entry)
    batches_.hold_from(entry, stage[entry].value_or(0));
  const auto cases_so_far = [&] {
    Tally tally = batches_.uncounted();
    return tally += builder_.edit([](const Report& report) { return report.total(); });
  };
  next_saved_entry_ = 0;
  Jobs jobs(
      builder_, [&] { return "of " + with_commas(planned_); }, cases_so_far);
  jobs.run(static_cast<int>(std::clamp<int64_t>(batches_.batches_left(), 1, workers_.jobs())), [&](int) {
    const std::unique_ptr<Worker> worker = workers_.take();
    run_saved_cases(*worker, jobs, stage);
    batches_.work(*worker, jobs);
  });

  std::vector<std::vector<FailingCase>> failures = batches_.end_round();
  for (std::size_t entry = 0; entry < failures.size(); ++entry)
    std::ranges::move(failures[entry], std::back_inserter(failures_[entry]));
}

bool CheckRunner::has_failure(Status status) const {
  return std::ranges::any_of(failures_, [&](const std::vector<FailingCase>& failures) {
    return std::ranges::count(failures, status, &FailingCase::status) > 0;
  });
}

void CheckRunner::hand_over(Triage& triage, FailingCase& failing) {
  if (failing.value.op.empty()) failing.value = case_at(target_.plan(), {failing.entry, failing.index});
  const std::optional<Outcome> outcome = triage.add(failing);
  if (failing.index >= 0) batches_.correct(failing.entry, failing.index, outcome);
}

void CheckRunner::triage_now(Triage& triage, std::size_t entry, std::size_t failure) {
  const auto place = failures_[entry].begin() + static_cast<std::ptrdiff_t>(failure);
  FailingCase failing = std::move(*place);
  failures_[entry].erase(place);
  hand_over(triage, failing);
}

void CheckRunner::triage(Triage& triage, const std::vector<Status>& statuses) {
  // Each entry point's failures are taken in order, so that the findings do not depend on the number of jobs.
  std::atomic<std::size_t> next_entry = 0;
  Jobs(builder_, [] { return "shrinking"; }).run(workers_.jobs(), [&](int) {
    for (std::size_t entry = next_entry++; entry < failures_.size(); entry = next_entry++) {
      std::vector<FailingCase> failures = std::exchange(failures_[entry], {});
      for (const Status status : statuses) {
        for (FailingCase& failing : failures) {
          if (failing.status == status) hand_over(triage, failing);
        }
      }
    }
  });
}

bool CheckRunner::resume(const std::function<bool(const Report&, std::size_t entry)>& wanted) {
  const Report report = builder_.snapshot();
  bool any = false;
  for (std::size_t entry = 0; entry < cases_.size() && !report.interrupted; ++entry) {
    if (!wanted(report, entry)) continue;
    any |= batches_.resume(entry);
    any |= std::exchange(progress_[entry].paused, false);
  }
  return any;
}

}  // namespace warpsift
