#include "harness/supervisor/triage/failing_case.hpp"

#include <algorithm>
#include <utility>

#include "harness/run/cases.hpp"

namespace warpsift {
namespace {

/// If a case does not fail alone, it is tried after this many of the cases that came before it.
constexpr std::size_t recent_cases = 64;

}  // namespace

FailingCase failing_case(const Plan& plan, std::size_t entry, Case value, Failure failure, Seconds elapsed) {
  FailingCase failing{entry, std::move(value), std::move(failure)};
  failing.traits = traits_of(failing.value, plan.entries[entry].contract);
  failing.seconds = elapsed.count();
  return failing;
}

FailingCase failing_case_in(Worker& worker, Failure failure, Seconds elapsed) {
  const Origin origin = worker.page().current();
  FailingCase failing =
      failing_case(worker.plan(), origin.entry, case_at(worker.plan(), origin), std::move(failure), elapsed);
  failing.index = origin.index;
  failing.cases = origin.index + 1;
  failing.earlier = worker.page().earlier(recent_cases);
  if (failing.failure.check != Check::hang) return failing;
  // The process may also have run saved cases and other entry points. This entry point's own cases are
  // repeated to make up for those calls.
  std::vector<Origin> all = worker.page().earlier(StatusPage::remembered_cases);
  if (all.empty()) all.push_back(origin);
  for (uint64_t i = 0; i + 1 < std::min<uint64_t>(worker.heartbeats(), StatusPage::remembered_cases); ++i)
    failing.long_history.push_back(all[i % all.size()]);
  return failing;
}

}  // namespace warpsift
