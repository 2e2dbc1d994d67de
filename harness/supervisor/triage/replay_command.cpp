#include "harness/supervisor/triage/replay_command.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/split.hpp>
#include <cstdlib>

#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

fs::path from_here(const fs::path& path) {
  return path.is_absolute() ? path.lexically_proximate(fs::current_path()) : path;
}

/// A program by its bare name if the PATH finds it so, and otherwise by a relative path.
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

/// The settings with paths that hold in any copy of the working folder.
Settings with_relative_paths(Settings settings) {
  settings.program = program_from_here(settings.program);
  settings.python = program_from_here(settings.python);
  settings.out = from_here(settings.out);
  settings.target = with_changed_path(settings.target, from_here);
  return settings;
}

std::vector<std::string> replay_start(const Settings& settings, const Finding& finding) {
  return {settings.program, "replay", settings.out / finding.case_file};
}

std::string replay_command(const Settings& settings, const Session& session, const Finding& finding,
                           uint64_t seed) {
  const Settings defaults;
  std::vector<std::string> words = replay_start(settings, finding);
  const auto add = [&](const char* flag, const std::string& value) {
    words.insert(words.end(), {flag, value});
  };
  add("--target", settings.target);
  if (finding.entry != finding.op) add("--entry", finding.entry);
  // A replay selects one op, and refuses a key that this op lacks.
  const std::vector<const Op*> ops = selected_ops({}, session.described_entries());
  const OpSpec& op =
      (*std::ranges::find(ops, finding.op, [](const Op* each) { return each->spec.name; }))->spec;
  for (const std::string& assignment : settings.overrides) {
    if (has_contract_key(op, assignment)) add("--contract", assignment);
  }
  if (settings.device != defaults.device) add("--device", settings.device);
  if (settings.python != defaults.python) add("--python", settings.python);
  if (seed != defaults.seed && session.device().emulated()) add("--seed", std::to_string(seed));
  if (settings.timeout) add("--timeout", fmt::format("{:g}s", settings.timeout->count()));
  if (settings.exact_allocations) words.emplace_back("--exact-allocations");
  if (sanitizer_of(finding.failure)) words.emplace_back("--sanitize");
  if (finding.flaky()) add("--repeat", std::to_string(runs_if_flaky));
  if (settings.file) words.emplace_back("--no-config");
  return shell_command(words);
}

void set_both_forms(Finding& finding, std::string replay, std::string relative) {
  finding.relative_replay = relative == replay ? "" : std::move(relative);
  finding.replay = std::move(replay);
}

}  // namespace

void set_replay(Finding& finding, const Session& session, uint64_t seed) {
  set_both_forms(finding, replay_command(session.settings(), session, finding, seed),
                 replay_command(with_relative_paths(session.settings()), session, finding, seed));
}

void move_replay(Finding& finding, const Settings& settings) {
  const auto moved = [&](std::string command, const Settings& paths) {
    const std::size_t flags = command.find(" --", command.find(finding.id + ".json"));
    if (flags != std::string::npos) command.replace(0, flags, shell_command(replay_start(paths, finding)));
    return command;
  };
  const std::string& relative = finding.relative_replay.empty() ? finding.replay : finding.relative_replay;
  set_both_forms(finding, moved(finding.replay, settings), moved(relative, with_relative_paths(settings)));
}

}  // namespace warpsift
