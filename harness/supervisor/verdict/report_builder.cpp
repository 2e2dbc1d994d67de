#include "harness/supervisor/verdict/report_builder.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "harness/run/address_limit.hpp"
#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/target/untested.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

/// An entry point lists at most this many reasons for declined cases, and as many for cases that could not
/// run.
constexpr int most_reasons = 4;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

EntryReport entry_report(const DescribedEntry& described, const DeviceInfo& device) {
  const Entry& entry = described.entry;
  EntryReport report{entry.name, std::string(entry.op->spec.name)};
  report.contract = std::make_shared<const Json>(contract_json(entry.op->spec, entry.contract));
  list_untested(described, device, report);
  if (!described.unavailable.empty()) report.notes.push_back(described.unavailable);
  return report;
}

void add_once(std::vector<std::string>& list, const std::string& text) {
  if (!contains(list, text)) list.push_back(text);
}

void note_why_not_run(const Verdict& verdict, EntryReport& line) {
  const std::string label = verdict.outcome == Outcome::declined ? "declined" : "not runnable";
  const auto has_label = [&](const std::string& note) { return note.starts_with(label); };
  if (std::ranges::count_if(line.notes, has_label) < most_reasons)
    add_once(line.notes, fmt::format("{}: {}", label, verdict.reason));
}

}  // namespace

ReportBuilder::ReportBuilder(const Invocation& invocation, const ReportOptions& options)
    : folder_(options.out),
      report_{.version = WARPSIFT_VERSION,
              .command = invocation.command,
              .host = host_name(),
              .started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
              .allow_skip = options.allow_skip} {
  if (invocation.settings_file) note("settings were read from " + invocation.settings_file->string());
}

void ReportBuilder::describe(const Target& target) {
  edit([&](Report& report) {
    report.target = target.name();
    report.overrides = target.options().overrides;
    report.seed = target.plan().seed;
    report.device = target.device();
    report.target_info = target.info();
    report.notes.insert(report.notes.end(), target.notes().begin(), target.notes().end());
    report.deselected = target.deselected();
    for (const DescribedEntry& described : target.described_entries())
      report.entries.push_back(entry_report(described, target.device()));
  });
}

void ReportBuilder::note(const std::string& text) {
  edit([&](Report& report) { add_once(report.notes, text); });
}

void ReportBuilder::note(std::size_t entry, const std::string& text) {
  edit([&](Report& report) { add_once(report.entries[entry].notes, text); });
}

void ReportBuilder::record_details(std::size_t entry, const Reply& reply) {
  const Verdict& verdict = *reply.verdict;
  edit([&](Report& report) {
    EntryReport& line = report.entries[entry];
    if (const double shift = verdict.least_shift; shift > 0)
      line.least_shift = line.least_shift > 0 ? std::min(line.least_shift, shift) : shift;
    if (!verdict.refused.empty()) list_refused(verdict, line);
    if (verdict.ran()) return;
    if (lacks_room_for_far(verdict)) list_far_without_room(verdict, line);
    if (reply.entry_unusable) {
      add_once(report.errors, fmt::format("{}: {}", line.name, verdict.reason));
    } else {
      note_why_not_run(verdict, line);
    }
  });
}

void ReportBuilder::record_bad_definition(const BadDefinition& mistake) {
  edit([&](Report& report) { add_once(report.bad_files, mistake.what()); });
}

void ReportBuilder::checkpoint() {
  if (!checkpoints_) return;
  const std::scoped_lock lock(checkpoint_mutex_);
  Report report = snapshot();
  report.errors.emplace_back("the run had not ended when this report was written");
  write_file(folder_ / "report.json", readable_text(json_of(report)));
}

Report ReportBuilder::snapshot() {
  Report report = edit([](const Report& current) { return current; });
  report.seconds = elapsed().count();
  report.interrupted = interrupted();
  // A shard's report lists one shard, which sums up the report itself.
  for (auto& shard : report.shards) {
    shard = {shard.index, shard.count,    report.target_info,   report.device,     report.host,
             report.seed, report.seconds, report.total().cases, report.interrupted};
  }
  return report;
}

}  // namespace warpsift
