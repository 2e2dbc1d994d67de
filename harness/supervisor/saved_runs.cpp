#include "harness/supervisor/saved_runs.hpp"

#include <fmt/format.h>

#include "harness/run/cases.hpp"

namespace warpsift {
namespace {

constexpr int runs_if_unrepeatable = 16;

/// Under each tool in turn. They see a race whether or not it strikes, so one run is enough.
LastRun run_sanitized(const Session& session, Worker& worker, std::size_t entry, const Case& value) {
  LastRun last;
  for (const Sanitizer tool : all_sanitizers) {
    worker.sanitize(tool);
    last = run_until_failure(session, worker, entry, value, session.settings().repeat.value_or(1));
    if (last.reply.verdict->failure || !last.reply.verdict->ran()) break;
  }
  worker.sanitize(std::nullopt);
  return last;
}

}  // namespace

int64_t usual_runs(const Session& session, std::size_t entry) {
  const bool repeatable = session.plan().entries[entry].contract.repeatable;
  return session.settings().repeat.value_or(repeatable ? 1 : runs_if_unrepeatable);
}

LastRun run_until_failure(const Session& session, Worker& worker, std::size_t entry, const Case& value,
                          int64_t runs, double patience) {
  LastRun last{{News::verdict}};
  if (const std::optional<std::string> reason = outside(value, session.plan().entries[entry].contract)) {
    last.reply.verdict = {Outcome::declined, {}, *reason};
    return last;
  }
  if (!value.after.empty()) worker.stop();
  do {
    last.reply = worker.run(entry, value, patience);
  } while (++last.attempts < runs && last.reply.verdict->ran() && !last.reply.verdict->failure);
  return last;
}

std::optional<SavedFailure> run_saved(Session& session, Worker& worker, std::size_t entry,
                                      const SavedCase& saved) {
  const Entry& point = session.plan().entries[entry];
  if (saved.value.op != point.op->spec.name) return std::nullopt;

  auto [reply, attempts] =
      session.settings().sanitize
          ? run_sanitized(session, worker, entry, saved.value)
          : run_until_failure(session, worker, entry, saved.value, usual_runs(session, entry));
  if (attempts == 0) {
    reply.verdict->reason =
        fmt::format("{} is outside the contract: {}", saved.file.filename().string(), reply.verdict->reason);
  }

  // A corpus serves many targets, so a case of it that this one does not take needs no remark.
  if (attempts > 0 || session.settings().command != "check") session.record_reason(entry, reply);
  const Outcome outcome = reply.verdict->outcome;
  const int64_t cases = session.record([&](Report& report) {
    report.entries[entry].tally.add(outcome);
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
