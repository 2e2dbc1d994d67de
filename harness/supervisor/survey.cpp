#include "harness/supervisor/survey.hpp"

#include <algorithm>

#include "harness/supervisor/saved_runs.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

std::vector<int64_t> zero_for_none(const std::vector<std::optional<int64_t>>& cases) {
  std::vector<int64_t> counts;
  for (const std::optional<int64_t>& count : cases) counts.push_back(count.value_or(0));
  return counts;
}

}  // namespace

Survey::Survey(Session& session, const std::vector<std::optional<int64_t>>& cases,
               const Sweep::Screen& screen)
    : session_(session),
      cases_(cases),
      screen_(screen),
      sweep_(session, zero_for_none(cases), screen),
      failures_(cases.size()) {}

void Survey::run(const std::vector<SavedCase>& saved) {
  std::atomic<std::size_t> next_entry = 0;
  Jobs jobs(
      session_, [&] { return sweep_.cases_done(); },
      [&] { return "of " + with_commas(sweep_.cases_wanted()); });
  jobs.run(static_cast<int>(std::clamp<int64_t>(sweep_.batches(), 1, session_.jobs())), [&](int) {
    const std::unique_ptr<Worker> worker = session_.take_worker();
    for (std::size_t entry = next_entry++; entry < cases_.size(); entry = next_entry++) {
      if (!cases_[entry]) continue;
      for (const SavedCase& each : saved) {
        if (jobs.stopping()) return;
        if (std::optional<SavedFailure> failed = run_saved(session_, *worker, entry, each)) {
          failed->sighting.status = screen_(failed->sighting);
          failures_[entry].push_back({failed->sighting, {-1}});
        }
      }
    }
    sweep_.work(*worker, jobs);
  });

  const std::vector<std::vector<Sweep::Group>> groups = sweep_.conclude();
  for (std::size_t entry = 0; entry < groups.size(); ++entry)
    failures_[entry].insert(failures_[entry].end(), groups[entry].begin(), groups[entry].end());
}

void Survey::triage(Triage& triage, const std::vector<Status>& statuses) {
  // Each entry point's failures are taken in order, so that the findings do not depend on the number of jobs.
  std::atomic<std::size_t> next_entry = 0;
  Jobs jobs(
      session_, [&] { return sweep_.cases_done(); }, [] { return "shrinking"; });
  jobs.run(session_.jobs(), [&](int) {
    for (std::size_t entry = next_entry++; entry < failures_.size(); entry = next_entry++) {
      for (const Status status : statuses) {
        for (const Sweep::Group& group : failures_[entry]) {
          if (group.first.status == status) triage.add(group.first, std::ssize(group.indices));
        }
      }
    }
  });
}

}  // namespace warpsift
