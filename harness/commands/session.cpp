#include "harness/commands/session.hpp"

#include "harness/supervisor/target/selected_ops.hpp"
#include "harness/supervisor/workers/sanitizer.hpp"

namespace warpsift {
namespace {

WorkerPool start_workers(const Invocation& invocation, const RunOptions& options, ReportBuilder& builder) {
  check_op_names_early(options.target);
  return {options.target, options.workers, invocation.project,
          [&builder](const std::string& text) { builder.note(text); }};
}

Target open_target(const RunOptions& options, const Reply& hello, bool needs_sanitizer) {
  if (needs_sanitizer) require_sanitizer(*hello.device);
  return {options.target, options.cases, hello};
}

}  // namespace

Session::Session(const Invocation& invocation, const RunOptions& options, bool needs_sanitizer)
    : builder(invocation, options.report),
      workers(start_workers(invocation, options, builder)),
      target(open_target(options, workers.hello(), needs_sanitizer)),
      replays(invocation, target, options.workers, options.report.out) {
  workers.follow(target.plan());
  if (options.workers.device == "auto" && target.device().kind != "cuda")
    builder.note("no GPU was found, so this ran on the CPU");
  builder.describe(target);
}

Triage Session::make_triage(const TriageOptions& options, Comparison* comparison) {
  return {target.plan(), builder, Investigator(target, workers, comparison, options.shrink_time),
          Filing(target.plan(), builder, replays, options.open_findings)};
}

}  // namespace warpsift
