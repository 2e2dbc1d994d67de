#include "harness/supervisor/session.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "harness/supervisor/target/target_command.hpp"
#include "harness/supervisor/target/untested.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

constexpr int64_t gpu_elements = int64_t{1} << 24;
constexpr int64_t cpu_elements = int64_t{1} << 18;
/// How far `fuzz` goes on the CPU where its time allows. A worker then stays under 1 GiB.
constexpr int64_t cpu_fuzz_elements = int64_t{1} << 22;
constexpr Seconds gpu_timeout{10};
constexpr Seconds cpu_timeout{30};
/// Workers only time-slice a GPU. A plugin's small cases run fastest with it to themselves, while a Python
/// target leaves it idle most of the time.
constexpr int python_jobs_per_gpu = 4;
constexpr int most_reasons = 4;
constexpr int64_t default_cases = 1000;
constexpr int most_retries = 2;
constexpr const char* no_fork_variable = "WARPSIFT_NO_FORK";

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string_view family_of(const Op& op) { return op.spec.name.substr(0, op.spec.name.find('.')); }

/// Keeps the offers that `--op` and `--entry` name, and returns the names of the others.
std::vector<std::string> narrow(std::vector<DescribedEntry>& described_entries, const Settings& settings) {
  std::vector<std::string_view> names;
  for (const DescribedEntry& described : described_entries) names.push_back(described.entry.name);
  for (const std::string& name : settings.entries) {
    if (!contains(names, name)) {
      throw InputError(
          fmt::format("--entry: {} has no \"{}\"; {}", settings.target, name, suggestion(name, names)));
    }
  }
  const std::string offered = fmt::to_string(fmt::join(names, ", "));
  selected_ops(settings.ops, described_entries);
  std::vector<std::string> deselected;
  for (const DescribedEntry& described : described_entries) {
    const std::string& name = described.entry.name;
    if (!selects(settings.ops, *described.entry.op) ||
        (!settings.entries.empty() && !contains(settings.entries, name)))
      deselected.push_back(name);
  }
  std::erase_if(described_entries,
                [&](const DescribedEntry& described) { return contains(deselected, described.entry.name); });
  if (described_entries.empty()) {
    throw CannotRun(fmt::format("{} has no entry point for {}; it has {}", settings.target,
                                fmt::join(settings.ops, ", "), offered));
  }
  return deselected;
}

bool is_for_other_ops(const std::string& assignment, const std::vector<DescribedEntry>& described_entries) {
  const auto has_key = [&](const Op& op) { return has_contract_key(op.spec, assignment); };
  return std::ranges::any_of(all_ops(), has_key) &&
         std::ranges::none_of(described_entries,
                              [&](const DescribedEntry& described) { return has_key(*described.entry.op); });
}

EntryReport entry_report(const DescribedEntry& described, const DeviceInfo& device) {
  const Entry& entry = described.entry;
  EntryReport report{entry.name, std::string(entry.op->spec.name)};
  report.contract = std::make_shared<const Json>(contract_json(entry.op->spec, entry.contract));
  list_untested(described, device, report);
  return report;
}

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool is_python(const std::string& target) {
  const TargetKind kind = kind_of_target(target);
  return kind == TargetKind::library || kind == TargetKind::python_file;
}

bool selects(const std::vector<std::string>& words, const Op& op) {
  return words.empty() || contains(words, op.spec.name) || contains(words, family_of(op));
}

std::vector<const Op*> selected_ops(const std::vector<std::string>& words,
                                    const std::vector<DescribedEntry>& described_entries) {
  std::vector<std::string_view> known;
  std::vector<const Op*> ops;
  const auto add = [&](const Op& op) {
    if (contains(known, op.spec.name)) return;
    if (!contains(known, family_of(op))) known.push_back(family_of(op));
    known.push_back(op.spec.name);
    if (selects(words, op)) ops.push_back(&op);
  };
  for (const Op& op : all_ops()) add(op);
  for (const DescribedEntry& described : described_entries) add(*described.entry.op);
  for (const std::string& word : words) {
    if (!contains(known, word))
      throw InputError(fmt::format("\"{}\" is no op; {}", word, suggestion(word, known)));
  }
  return ops;
}

Session::Session(Settings settings) : settings_(std::move(settings)) {
  report_ = {.version = WARPSIFT_VERSION,
             .command = settings_.command,
             .target = settings_.target,
             .overrides = settings_.overrides,
             .host = host_name(),
             .seed = settings_.seed,
             .started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
             .allow_skip = settings_.allow_skip,
             .fail_fast = settings_.fail_fast,
             .night = settings_.night};
  if (settings_.file) report_.notes.push_back("settings were read from " + settings_.file->string());
  // A mistyped op should not have to wait for a slow import, but a user's own code may define further ones.
  if (kind_of_target(settings_.target) == TargetKind::library) selected_ops(settings_.ops);

  setup_ = {.command = worker_command(settings_),
            .verbose = settings_.verbose,
            .trees = source_trees_of(settings_),
            .take_note = [this](const std::string& text) { note(text); },
            .target = settings_.target};
  if (is_python(settings_.target) && std::getenv(no_fork_variable) == nullptr)
    setup_.forks = std::make_shared<ForkServers>();
  first_worker_ = std::make_unique<Worker>(setup_);
  const Reply hello = first_worker_->start();
  report_.device = *hello.device;
  gpus_ = first_worker_->page().gpus;
  if (settings_.sanitize) require_sanitizer(device());
  const bool on_gpu = device().kind == "cuda";
  setup_.command.environment[device_variable] = device().kind;
  setup_.timeout = settings_.timeout.value_or(on_gpu ? gpu_timeout : cpu_timeout);
  if (settings_.device == "auto" && !on_gpu)
    report_.notes.emplace_back("no GPU was found, so this ran on the CPU");

  plan_ = {settings_.seed, settings_.min_elements,
           settings_.max_elements.value_or(
               std::max(settings_.min_elements, on_gpu ? gpu_elements : cpu_elements))};
  if (!on_gpu && !settings_.max_elements) plan_.max_fuzz_elements = cpu_fuzz_elements;
  setup_.schemas = described_schemas(hello, settings_.target);
  select(read_description(hello, settings_.target));
}

void Session::select(Description description) {
  report_.target_info = description.info;
  report_.notes.insert(report_.notes.end(), description.notes.begin(), description.notes.end());
  described_ = std::move(description.entries);
  withheld_ = std::move(description.withheld);
  report_.deselected = narrow(described_, settings_);
  for (const std::string& assignment : settings_.overrides) {
    if (!settings_.overrides_from_file || !is_for_other_ops(assignment, described_))
      override_contracts(described_, assignment);
  }

  std::ranges::stable_partition(
      described_, [](const DescribedEntry& described) { return described.unavailable.empty(); });
  for (const DescribedEntry& described : described_) {
    EntryReport& entry = report_.entries.emplace_back(entry_report(described, device()));
    if (described.unavailable.empty()) {
      plan_.entries.push_back(described.entry);
      plan_.entries.back().contract.capturable &= device().graphs;
      // Limits that no case obeys are bad input, and a worker would only die of them.
      case_at(plan_, {plan_.entries.size() - 1, 0});
    } else {
      entry.notes.push_back(described.unavailable);
    }
  }
}

int64_t Session::cases_for(std::size_t entry) const {
  return settings_.cases.value_or(described_[entry].cases.value_or(default_cases));
}

int Session::jobs() const {
  if (settings_.jobs) return *settings_.jobs;
  if (device().kind != "cuda") return usable_cores();
  return is_python(settings_.target) ? std::min(usable_cores(), python_jobs_per_gpu) : 1;
}

int Session::restart_cost() const {
  if (is_python(settings_.target)) return 10;
  return device().kind == "cuda" ? 4 : 1;
}

std::unique_ptr<Worker> Session::take_worker() {
  std::unique_ptr<Worker> worker = record([&](Report&) { return std::move(first_worker_); });
  if (!worker) worker = std::make_unique<Worker>(setup_);
  worker->follow(plan_);
  return worker;
}

void Session::with_spare_worker(const std::function<void(Worker&)>& job) {
  std::unique_ptr<Worker> worker = record([&](Report&) { return std::move(spare_worker_); });
  if (!worker) worker = take_worker();
  job(*worker);
  worker->sanitize(std::nullopt);
  record([&](Report&) { spare_worker_.swap(worker); });
}

Reply Session::retried(std::size_t entry, const std::function<Case()>& value, Reply reply) {
  for (int tries = 0; tries < most_retries && reply.deserves_retry(); ++tries) {
    with_spare_worker([&](Worker& worker) { reply = worker.run(entry, value()); });
    // Losing a third worker to one case would cost more than it could tell.
    if (reply.worker_lost) break;
  }
  return reply;
}

void Session::note(const std::string& text) {
  record([&](Report& report) {
    if (!contains(report.notes, text)) report.notes.push_back(text);
  });
}

void Session::note(std::size_t entry, const std::string& text) {
  record([&](Report& report) {
    std::vector<std::string>& notes = report.entries[entry].notes;
    if (!contains(notes, text)) notes.push_back(text);
  });
}

void Session::record_reason(std::size_t entry, const Reply& reply) {
  if (const double shift = reply.verdict->least_shift; shift > 0) {
    record([&](Report& report) {
      double& least = report.entries[entry].least_shift;
      least = least > 0 ? std::min(least, shift) : shift;
    });
  }
  if (!reply.verdict->refused.empty())
    record([&](Report& report) { list_refused(*reply.verdict, report.entries[entry]); });
  if (reply.verdict->ran()) return;
  record([&](Report& report) {
    const bool declined = reply.verdict->outcome == Outcome::declined;
    std::vector<std::string>& list = reply.entry_unusable ? report.errors : report.entries[entry].notes;
    const std::string text = fmt::format("{}: {}",
                                         reply.entry_unusable ? plan_.entries[entry].name
                                         : declined           ? "declined"
                                                              : "not runnable",
                                         reply.verdict->reason);
    const auto alike = [&](const std::string& other) {
      return other.starts_with(text.substr(0, text.find(':')));
    };
    if (!contains(list, text) && (reply.entry_unusable || std::ranges::count_if(list, alike) < most_reasons))
      list.push_back(text);
  });
}

void Session::record_bad_definition(const BadDefinition& mistake) {
  record([&](Report& report) {
    if (!contains(report.bad_files, mistake.what())) report.bad_files.emplace_back(mistake.what());
  });
}

void Session::checkpoint() {
  if (!settings_.checkpoints) return;
  const std::scoped_lock lock(checkpoint_mutex_);
  Report report = snapshot();
  report.errors.emplace_back("the run had not ended when this report was written");
  write_file(settings_.out / "report.json", readable_text(json_of(report)));
}

Report Session::snapshot() {
  Report report = record([](const Report& current) { return current; });
  report.seconds = elapsed().count();
  report.interrupted = interrupted();
  if (settings_.shard_count > 0) {
    report.shards = {{settings_.shard_index, settings_.shard_count, report.target_info, report.device,
                      report.host, report.seed, report.seconds, report.total().cases, report.interrupted}};
  }
  return report;
}

}  // namespace warpsift
