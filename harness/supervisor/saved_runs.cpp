#include "harness/supervisor/saved_runs.hpp"

#include <fmt/core.h>

#include "harness/run/cases.hpp"

namespace warpsift {
namespace {

constexpr int runs_if_unrepeatable = 16;

}  // namespace

std::optional<SavedFailure> run_saved(Session& session, Worker& worker, std::size_t entry,
                                      const SavedCase& saved) {
  const Entry& point = session.plan().entries[entry];
  if (saved.value.op != point.op->spec.name) return std::nullopt;

  Reply reply{News::verdict};
  int attempts = 0;
  if (const std::optional<std::string> reason = outside(saved.value, point.contract)) {
    reply.verdict = {Outcome::declined,
                     {},
                     fmt::format("{} is outside the contract: {}", saved.file.filename().string(), *reason)};
  } else {
    if (!saved.value.after.empty()) worker.stop();
    const int most = session.settings().repeat.value_or(point.contract.repeatable ? 1 : runs_if_unrepeatable);
    do {
      reply = worker.run(entry, saved.value);
    } while (++attempts < most && reply.verdict->ran() && !reply.verdict->failure);
  }

  // A corpus serves many targets, so a case of it that this one does not take needs no remark.
  if (attempts > 0 || session.settings().command != "check") session.record_reason(entry, reply);
  const int64_t cases = session.record([&](Report& report) {
    report.entries[entry].tally.add(reply.verdict->outcome);
    return report.entries[entry].tally.cases;
  });
  if (!reply.verdict->failure) return std::nullopt;
  return SavedFailure{{.entry = entry,
                       .value = saved.value,
                       .failure = *reply.verdict->failure,
                       .traits = traits_of(saved.value, point.contract),
                       .seconds = session.elapsed().count(),
                       .cases = cases},
                      attempts};
}

}  // namespace warpsift
