#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/commands/commands.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/shards.hpp"
#include "harness/supervisor/triage/replay_command.hpp"
#include "harness/supervisor/verdict/accepted.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/joining.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// The runs and corpora that lie under the folders that the user named.
struct Gathered {
  std::vector<Run> runs;
  std::set<fs::path> corpora;
  std::vector<std::string> notes;
  std::vector<std::string> bad_files;

  void search(const fs::path& folder) {
    if (!visited_.insert(fs::canonical(folder)).second) return;
    if (exists(folder / "report.json")) read_run(folder);
    for (const fs::path& item : files_in(folder, "")) {
      if (!is_directory(item)) continue;
      if (item.filename() == "corpus") {
        corpora.insert(item);
      } else {
        search(item);
      }
    }
  }

 private:
  void read_run(const fs::path& folder) {
    const fs::path file = folder / "report.json";
    try {
      Run run{parse_as<Report>(read_json(file), file.string()), folder};
      if (run.report.command != "fuzz") return;
      for (std::vector<Finding>* list : {&run.report.findings, &run.report.former_findings}) {
        std::erase_if(*list, [&](const Finding& finding) { return !readable(folder / finding.case_file); });
      }
      runs.push_back(std::move(run));
    } catch (const InputError& error) {
      bad_files.emplace_back(error.what());
    }
  }

  bool readable(const fs::path& case_file) {
    try {
      load_case(case_file);
      return true;
    } catch (const InputError& error) {
      bad_files.emplace_back(error.what());
      return false;
    }
  }

  std::set<fs::path> visited_;
};

Gathered gather(const std::vector<fs::path>& folders, const fs::path& out) {
  Gathered gathered;
  for (const fs::path& folder : folders) {
    if (is_directory(folder)) {
      gathered.search(folder);
    } else {
      gathered.notes.push_back(folder.string() + ": no such folder");
    }
  }
  if (gathered.runs.empty()) {
    throw InputError(!gathered.bad_files.empty() ? gathered.bad_files[0]
                     : !gathered.notes.empty()   ? gathered.notes[0]
                                                 : folders[0].string() + ": holds no report of `fuzz`");
  }
  std::ranges::stable_sort(gathered.runs, {}, shard_index);
  for (const Run& run : gathered.runs) {
    if (!fs::equivalent(run.folder, out)) continue;
    throw InputError(fmt::format("--out: the merged report would replace {}; choose another folder",
                                 (run.folder / "report.json").string()));
  }
  return gathered;
}

/// Copies the cases that `corpus` lacks. Records are not copied, since they are the history of one corpus.
void join_corpus(const fs::path& from, const fs::path& corpus, std::vector<std::string>& bad_files) {
  for (const SavedCase& saved : load_cases(from, bad_files, {"accepted"})) {
    const fs::path file = corpus / saved.file.lexically_relative(from);
    if (!exists(file)) write_file(file, case_text(saved.value));
  }
}

/// What the merged report's replay commands refer to.
struct Destination {
  std::string program;
  fs::path out;
};

/// Saves a finding's case with the merged report, and points its replay command there.
void copy_case(Finding& finding, const Case& value, const char* folder, const Destination& destination) {
  finding.case_file = fmt::format("{}/{}.json", folder, finding.id);
  write_file(destination.out / finding.case_file, case_text(value));
  move_replay(finding, destination.program, destination.out);
}

void join_findings(Report& report, const std::vector<Run>& runs, const Destination& destination) {
  for (const Run& run : runs) {
    for (Finding finding : run.report.findings) {
      if (Finding* const known = find_finding(report.findings, finding.id)) {
        known->count += finding.count;
        if (known->rise.empty()) known->rise = finding.rise;
        if (known->accepted.empty()) known->accepted = finding.accepted;
        if (!known->rise.empty()) known->accepted.clear();
        continue;
      }
      copy_case(finding, load_case(run.folder / finding.case_file), "cases", destination);
      report.findings.push_back(finding);
    }
  }
  for (const Run& run : runs) {
    for (Finding finding : run.report.former_findings) {
      if (find_finding(report.findings, finding.id) != nullptr && !finding.flagged()) continue;
      if (Finding* const known = find_finding(report.former_findings, finding.id)) {
        known->status = std::min(known->status, finding.status);
        if (known->status == Status::fixed) known->obstacle.clear();
        continue;
      }
      copy_case(finding, load_case(run.folder / finding.case_file), "former", destination);
      report.former_findings.push_back(finding);
    }
  }
}

/// Lists the open findings that no shard mentions, as happens when each shard had its own corpus.
void add_unmentioned(Report& report, const History& history, const Destination& destination) {
  for (const auto& [id, record] : history.records()) {
    const bool mentioned = find_finding(report.findings, id) || find_finding(report.former_findings, id);
    if (mentioned || !record.value || record.devices.empty() || record.target != report.target) continue;
    report.former_findings.push_back(not_retested(record, "no shard had it in its corpus").finding);
    copy_case(report.former_findings.back(), *record.value, "former", destination);
  }
}

}  // namespace

int merge(const Invocation& invocation, const MergeOptions& options) {
  Gathered gathered = gather({options.folders.begin(), options.folders.end()}, options.out);
  const fs::path corpus = fuzzing_corpus(options.corpus, options.out);
  require_one_night(gathered.runs, corpus);
  for (const fs::path& from : gathered.corpora) join_corpus(from, corpus, gathered.bad_files);
  const History history(corpus, gathered.bad_files);
  const Accepted accepted(options.corpus, invocation.project, gathered.bad_files);

  std::vector<const Report*> reports;
  for (const Run& run : gathered.runs) reports.push_back(&run.report);
  Report report = joined(reports);
  report.version = WARPSIFT_VERSION;
  report.command = invocation.command;
  report.notes.insert(report.notes.end(), gathered.notes.begin(), gathered.notes.end());
  report.bad_files.insert(report.bad_files.end(), gathered.bad_files.begin(), gathered.bad_files.end());
  const Destination destination{invocation.program, options.out};
  join_findings(report, gathered.runs, destination);
  add_unmentioned(report, history, destination);
  accepted.mark_untested(report);
  history.label(report, gathered.runs);
  return conclude(report, options.out, [&] {
    history.save(report, gathered.runs);
    if (report.missing_shards.empty()) mark_merged(gathered.runs, corpus);
  });
}

}  // namespace warpsift
