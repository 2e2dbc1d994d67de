#include "harness/supervisor/triage/replay_command.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/split.hpp>
#include <cstdlib>

#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

fs::path from_here(const fs::path& path) {
  return path.is_absolute() ? path.lexically_proximate(fs::current_path()) : path;
}

/// The program's bare name if that finds the same program on the PATH, and otherwise its relative path.
std::string program_from_here(const fs::path& program) {
  if (!program.is_absolute()) return program;
  const char* const path = std::getenv("PATH");
  std::vector<std::string> folders;
  boost::split(folders, std::string(path != nullptr ? path : ""), [](char letter) { return letter == ':'; });
  for (const fs::path folder : folders) {
    std::error_code unreadable;
    if (!exists(folder / program.filename(), unreadable)) continue;
    if (folder / program.filename() == program) return program.filename();
    break;
  }
  const fs::path relative = from_here(program);
  return relative.has_parent_path() ? relative : "." / relative;
}

/// The first words of a replay command, up to its flags.
std::vector<std::string> replay_start(const std::string& program, const fs::path& out, const Finding& finding,
                                      bool relative) {
  return {relative ? program_from_here(program) : program, "replay",
          (relative ? from_here(out) : out) / finding.case_file};
}

void set_both_forms(Finding& finding, std::string replay, std::string relative) {
  finding.relative_replay = relative == replay ? "" : std::move(relative);
  finding.replay = std::move(replay);
}

}  // namespace

ReplayCommands::ReplayCommands(Invocation invocation, const Target& target, WorkerOptions workers,
                               fs::path out)
    : invocation_(std::move(invocation)),
      target_(target),
      workers_(std::move(workers)),
      out_(std::move(out)) {}

std::string ReplayCommands::command(const Finding& finding, uint64_t seed, bool relative) const {
  std::vector<std::string> words = replay_start(invocation_.program, out_, finding, relative);
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  add("--target", relative ? with_changed_path(target_.name(), from_here) : target_.name());
  if (finding.entry != finding.op) add("--entry", finding.entry);
  // A replay selects a single op, and would refuse an override whose key that op lacks.
  const std::vector<const Op*> ops = selected_ops({}, target_.described_entries());
  const OpSpec& op =
      (*std::ranges::find(ops, finding.op, [](const Op* each) { return each->spec.name; }))->spec;
  for (const std::string& assignment : target_.options().overrides) {
    if (has_contract_key(op, assignment)) add("--contract", assignment);
  }
  const WorkerOptions defaults;
  const std::string python = relative ? program_from_here(workers_.python) : workers_.python;
  if (workers_.device != defaults.device) add("--device", workers_.device);
  if (python != defaults.python) add("--python", python);
  if (seed != CaseOptions().seed && target_.device().emulated()) add("--seed", std::to_string(seed));
  if (workers_.timeout) add("--timeout", fmt::format("{:g}s", workers_.timeout->count()));
  if (workers_.exact_allocations) words.emplace_back("--exact-allocations");
  if (sanitizer_of(finding.failure)) words.emplace_back("--sanitize");
  if (finding.flaky()) add("--repeat", std::to_string(runs_if_flaky));
  if (invocation_.settings_file) words.emplace_back("--no-config");
  return shell_command(words);
}

void ReplayCommands::set(Finding& finding, uint64_t seed) const {
  set_both_forms(finding, command(finding, seed, false), command(finding, seed, true));
}

void move_replay(Finding& finding, const std::string& program, const fs::path& out) {
  const auto moved = [&](std::string command, bool relative) {
    const std::size_t flags = command.find(" --", command.find(finding.id + ".json"));
    if (flags != std::string::npos)
      command.replace(0, flags, shell_command(replay_start(program, out, finding, relative)));
    return command;
  };
  const std::string& relative = finding.relative_replay.empty() ? finding.replay : finding.relative_replay;
  set_both_forms(finding, moved(finding.replay, false), moved(relative, true));
}

}  // namespace warpsift
