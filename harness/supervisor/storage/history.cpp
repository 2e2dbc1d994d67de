#include "harness/supervisor/storage/history.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/triage/filing.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {

std::string name_of_run(const Run& run) {
  const Report& report = run.report;
  return fmt::format("{} on {} with seed {} for {} s", report.started, report.host, report.seed,
                     report.seconds);
}

History::History(const std::filesystem::path& corpus, std::vector<std::string>& bad_files)
    : folder_(corpus / "findings") {
  for (Record& record : load_records(folder_, bad_files)) records_.emplace(record.finding.id, record);
  for (const std::filesystem::path& file : files_in(folder_, ".json")) {
    if (exists(std::filesystem::path(file).replace_extension(".record"))) continue;
    try {
      unreported_.push_back({file, load_case(file)});
    } catch (const InputError& error) {
      // Another run may have finished shrinking it just now.
      if (exists(file)) bad_files.emplace_back(error.what());
    }
  }
}

void History::label(Report& report, std::span<const Run> runs) const {
  for (Finding& finding : report.findings) {
    const auto found = records_.find(finding.id);
    if (found == records_.end()) {
      // A shard may have labelled the finding from a history that this corpus lacks, and that label stays.
      if (finding.status == Status::none) finding.status = Status::new_;
      if (finding.since.empty()) finding.since = report.started;
      continue;
    }
    const Record& record = found->second;
    const bool tonight = std::ranges::count(runs, record.run, name_of_run) > 0;
    finding.since = record.finding.since;
    finding.status = tonight                  ? record.finding.status
                     : record.devices.empty() ? Status::back_again
                                              : Status::known;
  }
}

void History::save(Report report, std::span<const Run> runs) const {
  std::map<std::string, Record> changed;
  const auto change = [&](const std::string& id) -> Record& {
    return changed.try_emplace(id, records_.contains(id) ? records_.at(id) : Record{}).first->second;
  };
  for (const Run& run : runs) {
    for (const Finding& finding : run.report.former_findings) {
      if (finding.status != Status::fixed || !records_.contains(finding.id)) continue;
      Record& record = change(finding.id);
      std::erase(record.devices, run.report.device.kind);
      record.run.clear();
      if (record.devices.empty()) record.finding.status = Status::fixed;
    }
  }
  // The report has the case of the first run, so that run's record is written last.
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    for (const Finding& finding : run->report.findings) {
      Record& record = change(finding.id);
      std::vector<std::string> devices = record.devices;
      if (!contains(devices, run->report.device.kind)) devices.push_back(run->report.device.kind);
      const Finding& labelled = *find_finding(report.findings, finding.id);
      const std::string architecture = record.architecture;
      record = record_of(run->report, finding, run->folder);
      if (record.architecture.empty()) record.architecture = architecture;
      record.devices = devices;
      record.run = name_of_run(*run);
      record.finding.status = labelled.status;
      record.finding.since = labelled.since;
      record.finding.accepted.clear();
    }
  }
  for (const auto& [id, record] : changed) save_record(folder_, record);
}

}  // namespace warpsift
