#include "reports/repro/repro.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "harness/commands/reproduce.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "harness/supervisor/triage/filing.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// A wrong result counts as intermittent unless it recurs in each of this many further runs.
constexpr int confirmations = 4;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = fs::temp_directory_path() / "warpsift-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw CannotRun(fmt::format("cannot make {}", pattern));
    path_ = fs::absolute(pattern);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// Asks Python how the entry point is called without warpsift. `command` is the command of the target's
/// workers. With `needs_gpu`, the repro is for a GPU even if the entry point could run without one.
PythonEntry python_entry(const Target& target, CommandLine command, const std::string& entry,
                         bool needs_gpu) {
  const TemporaryFolder folder;
  const fs::path file = folder.path() / "entry.json";
  const std::string python = command.arguments[0];
  command.arguments = {python, "-m", "warpsift.standalone", target.name(), entry, file};
  if (needs_gpu && target.device().kind != "cuda") command.arguments.emplace_back("emulated");
  command.environment[device_variable] = target.device().kind;
  const fs::path log = folder.path() / "log";
  const Descriptor output(open(log.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  Process process(command, {{STDOUT_FILENO, output.number()}, {STDERR_FILENO, output.number()}});
  while (!process.status()) {
    if (interrupted()) throw Interrupted{};
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (!exists(file))
    throw CannotRun(fmt::format("{} cannot be called without warpsift:\n{}", entry, read_file(log)));
  return parse_as<PythonEntry>(read_json(file), "the description of " + entry);
}

ReproFiles files_of(const Target& target, const CommandLine& worker, Repro repro) {
  if (!is_python_target(target.name())) return cpp_repro(repro, plugin_path(target.name()));
  const bool has_graph = repro.calls.front().mode == CallMode::capture;
  const PythonEntry entry = python_entry(target, worker, repro.finding.entry, has_graph);
  if (has_graph && entry.arrays == "numpy") throw CannotRun("NumPy cannot capture a graph");
  if (entry.needs_gpu) repro.device = "cuda";
  return entry.plugin.empty() ? pytest_repro(repro, entry) : cpp_repro(repro, entry.plugin);
}

/// Keeps only the calls that show a kernel's failure: the failing call, the graph's earlier calls if that is
/// a replay, and any control call that it must agree with.
void keep_witnesses(const Witness& witness, Repro& repro) {
  const std::vector<RecordedCall> all = std::exchange(repro.calls, {});
  if (all.empty()) return;
  const std::size_t failed = witness.call >= 0 ? witness.call : all.size() - 1;
  for (std::size_t number = 0; number < failed && all[failed].mode == CallMode::replay; ++number) {
    if (all[number].mode == CallMode::capture) repro.calls.clear();
    if (all[number].mode == CallMode::capture || all[number].mode == CallMode::replay)
      repro.calls.push_back(all[number]);
  }
  repro.calls.push_back(all[failed]);
  if (witness.control < 0) return;
  repro.calls.push_back(all[witness.control]);
  repro.equal = {{.tensor = witness.tensor, .index = witness.index, .calls_back = 1},
                 {.tensor = witness.tensor, .index = witness.control_index}};
}

/// Runs the case until it fails, and records its calls. Throws CannotRun if they cannot be made into a repro.
Repro record(const Target& target, Worker& worker, std::size_t index, const Task& task,
             const RerunOptions& rerun) {
  const Entry& entry = target.entry(index);
  const Case& value = task.saved.value;
  if (const auto reason = outside(value, entry.contract))
    throw CannotRun("it is outside the contract: " + *reason);

  Repro repro{.device = target.device().kind, .workspace = entry.contract.workspace};
  Verdict verdict;
  const int64_t most =
      task.finding && task.finding->flaky() ? runs_if_flaky : usual_runs(entry.contract, rerun);
  int64_t attempts = 0;
  for (; attempts < most && verdict.ran() && !verdict.failure; ++attempts) {
    const TemporaryFolder folder;
    worker.begin({.kind = RequestKind::run,
                  .entry = static_cast<int64_t>(index),
                  .value = value,
                  .record = folder.path()},
                 nullptr);
    verdict = *worker.receive().verdict;
    if (verdict.failure) repro.calls = load_calls(folder.path());
  }
  if (!verdict.failure)
    throw CannotRun(verdict.ran() ? "it passes here" : "it did not run: " + verdict.reason);
  const Failure& failure = *verdict.failure;
  if (const auto reason = why_no_repro(failure)) throw CannotRun(*reason);
  if (entry.op->run == nullptr) keep_witnesses(verdict.witness, repro);
  if (repro.calls.empty() || std::ranges::count(repro.calls, CallMode::other, &RecordedCall::mode) > 0)
    throw CannotRun("it fails only in a burst or on a used workspace");
  const bool compares = failure.check == Check::padding || failure.rule == "replay";
  if (compares && repro.equal.empty() && !detail_of(failure).claim)
    throw CannotRun("no one assertion states what went wrong");

  bool steady = attempts == 1 && failure.check != Check::repeat;
  for (int i = 0; i < confirmations && steady && failure.check == Check::oracle; ++i) {
    const std::optional<Failure> again = worker.run(index, value).verdict->failure;
    steady = again && again->summary == failure.summary;
  }
  repro.runs = steady ? 1 : runs_if_flaky;

  const bool as_reported =
      task.finding && task.finding->entry == entry.name && failure.same_kind(task.finding->failure);
  repro.finding = {.id = as_reported ? file_name_for(task.finding->id) : finding_id(entry, {value, failure}),
                   .entry = entry.name,
                   .op = value.op,
                   .failure = failure};

  return repro;
}

}  // namespace

int write_repros(const Invocation& invocation, const ReplayOptions& options, const Selection& selection) {
  const auto complain = [](const std::string& text) {
    fmt::print(stderr, "warpsift: {}\n", printable(text));
  };
  for (const std::string& bad : selection.bad_files) complain(bad);

  Session session(invocation, options.run, options.rerun.sanitize);
  const Target& target = session.target;
  const CommandLine command = worker_command(options.run.target, options.run.workers, invocation.project);
  const std::string& commit = target.info().commit;
  const std::string found_on = subject(session.builder.snapshot()) + (commit.empty() ? "" : " at " + commit);
  const std::unique_ptr<Worker> worker = session.workers.take();
  bool lacking = false;
  for (const Task& task : selection.tasks) {
    std::vector<std::string> reasons;
    const std::vector<std::size_t> entries = task.entries_in(target);
    for (const std::size_t entry : entries) {
      try {
        Repro repro = record(target, *worker, entry, task, options.rerun);
        repro.found_on = found_on;
        const ReproFiles files = files_of(target, command, repro);
        for (const auto& [name, content] : files.contents) write_file(options.run.report.out / name, content);
        fmt::print("{}\n", printable((options.run.report.out / files.program).string()));
      } catch (const CannotRun& error) {
        reasons.push_back(fmt::format("on {}, {}", target.entry(entry).name, error.what()));
      }
    }
    if (reasons.size() < entries.size()) continue;
    lacking = true;
    if (entries.empty()) reasons.emplace_back("no entry point of its op can run here");
    complain(fmt::format("no repro of {}: {}", task.saved.file.string(), fmt::join(reasons, "; ")));
  }
  return !selection.bad_files.empty() ? exit_bad_input : lacking ? exit_cannot_run : exit_clean;
}

}  // namespace warpsift
