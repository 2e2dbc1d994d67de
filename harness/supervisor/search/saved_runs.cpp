#include "harness/supervisor/search/saved_runs.hpp"

#include <fmt/format.h>

#include "harness/run/cases.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr int runs_if_unrepeatable = 16;

/// Why a case is outside the contract. A modified contract may have rules that conflict with its arguments,
/// and then admits no case.
std::optional<std::string> why_not_taken(const Case& value, const Contract& contract) {
  try {
    return outside(value, contract);
  } catch (const InputError& error) {
    return error.what();
  }
}

/// Runs a case under each tool in turn. The tools see a race even when it does no harm, so one run is usually
/// enough.
LastRun run_sanitized(Worker& worker, std::size_t entry, const Case& value, int64_t runs) {
  LastRun last;
  for (const Sanitizer tool : all_sanitizers) {
    worker.sanitize(tool);
    last = run_until_failure(worker, entry, value, runs);
    if (last.reply.verdict->failure || !last.reply.verdict->ran()) break;
  }
  worker.sanitize(std::nullopt);
  return last;
}

}  // namespace

int64_t usual_runs(const Contract& contract, const RerunOptions& rerun) {
  return rerun.repeat.value_or(contract.repeatable ? 1 : runs_if_unrepeatable);
}

LastRun run_until_failure(Worker& worker, std::size_t entry, const Case& value, int64_t runs,
                          double timeout_scale) {
  LastRun last{{ReplyKind::verdict}};
  if (const std::optional<std::string> reason = why_not_taken(value, worker.plan().entries[entry].contract)) {
    last.reply.verdict = {Outcome::declined, {}, *reason};
    return last;
  }
  if (!value.after.empty()) worker.stop();
  do {
    last.reply = worker.run(entry, value, timeout_scale);
  } while (++last.attempts < runs && last.reply.verdict->ran() && !last.reply.verdict->failure);
  return last;
}

LastRun with_retry(const std::function<LastRun()>& run) {
  const LastRun last = run();
  return last.reply.deserves_retry() ? run() : last;
}

LastRun run_as_usual(Worker& worker, std::size_t entry, const Case& value, const RerunOptions& rerun) {
  return with_retry([&] {
    if (rerun.sanitize) return run_sanitized(worker, entry, value, rerun.repeat.value_or(1));
    return run_until_failure(worker, entry, value, usual_runs(worker.plan().entries[entry].contract, rerun));
  });
}

std::optional<SavedFailure> run_saved(ReportBuilder& builder, Worker& worker, std::size_t entry,
                                      const SavedCase& saved, const SavedRunOptions& options) {
  if (saved.value.op != worker.plan().entries[entry].op->spec.name) return std::nullopt;
  LastRun last = run_as_usual(worker, entry, saved.value, options.rerun);
  Reply& reply = last.reply;
  const int64_t attempts = last.attempts;
  if (options.on_skip && attempts > 0 && !reply.verdict->ran())
    options.on_skip(entry, saved.value, *reply.verdict);
  if (attempts == 0) {
    reply.verdict->reason =
        fmt::format("{} is outside the contract: {}", saved.file.filename().string(), reply.verdict->reason);
  }

  if (attempts > 0 || options.notes_outside_cases) builder.record_details(entry, reply);
  const Outcome outcome = reply.verdict->outcome;
  const int64_t cases = builder.edit([&](Report& report) {
    report.entries[entry].tally.add(outcome);
    if (attempts == 0) ++report.entries[entry].tally.outside;
    return report.entries[entry].tally.cases;
  });
  if (!reply.verdict->failure) return std::nullopt;
  SavedFailure failed{
      failing_case(worker.plan(), entry, saved.value, *reply.verdict->failure, builder.elapsed()), attempts};
  failed.failing.cases = cases;
  return failed;
}

}  // namespace warpsift
