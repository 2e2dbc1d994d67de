// `replay --in-process`. The supervisor never loads a target, so it writes its requests to a file in memory
// and then replaces itself with a worker that reads them. A debugger or a sanitizer that started this process
// follows it through the exec.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/commands/reproduce.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

/// Makes the descriptor `number` refer to a file in memory that holds `content`.
void provide(int number, const std::string& content) {
  const Descriptor file(memfd_create("warpsift", MFD_CLOEXEC));
  if (pwrite(file.number(), content.data(), content.size(), 0) != std::ssize(content) ||
      dup2(file.number(), number) < 0)
    throw CannotRun("cannot hand the case to the worker");
}

std::size_t only_entry(const Target& target, const Task& task) {
  const std::vector<std::size_t> entries = task.entries_in(target);
  if (entries.empty())
    throw CannotRun(fmt::format("no entry point for {} can run here", task.saved.value.op));
  if (entries.size() == 1) return entries[0];
  std::vector<std::string> names;
  for (const std::size_t entry : entries) names.push_back(target.entry(entry).name);
  throw InputError(
      fmt::format("--in-process runs one entry point; choose with --entry among {}", fmt::join(names, ", ")));
}

}  // namespace

void replay_in_process(const Invocation& invocation, const ReplayOptions& options, const Task& task) {
  CommandLine command = worker_command(options.run.target, options.run.workers, invocation.project);
  std::string requests;
  {
    const Session session(invocation, options.run);
    const Target& target = session.target;
    const std::size_t entry = only_entry(target, task);
    if (const auto reason = outside(task.saved.value, target.entry(entry).contract))
      throw CannotRun(fmt::format("{} is outside the contract: {}", task.saved.file.string(), *reason));
    for (const Request& request : {Request{.kind = RequestKind::plan, .plan = target.plan()},
                                   Request{.kind = RequestKind::show,
                                   .entry = static_cast<int64_t>(entry),
                                   .value = task.saved.value,
                                   .count = usual_runs(target.entry(entry).contract, options.rerun)}}) {
      requests += compact_text(json_of(request)) + '\n';
    }
    command.environment[device_variable] = target.device().kind;
  }
  provide(channel_descriptor, requests);
  provide(page_descriptor, std::string(sizeof(StatusPage), '\0'));
  exec_program(command);
}

}  // namespace warpsift
