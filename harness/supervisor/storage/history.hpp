#pragma once

#include <map>
#include <span>

#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/storage/records.hpp"

namespace warpsift {

/// A finished run of `fuzz`, and the folder of its report.
struct Run {
  Report report;
  std::filesystem::path folder;
};

/// A line of text that identifies a run.
std::string name_of_run(const Run& run);

/// The findings of earlier nights, which are the records in a corpus's findings/ folder.
///
/// A run saves a finding's case there at once, but the record is written only after a whole night's report
/// has shown the finding. So the finding is new to every shard of that night, and is still new after a run
/// that was killed.
class History {
 public:
  History(const std::filesystem::path& corpus, std::vector<std::string>& bad_files);

  const std::filesystem::path& folder() const { return folder_; }
  const std::map<std::string, Record>& records() const { return records_; }
  /// The cases that have no record yet.
  const std::vector<SavedCase>& unreported() const { return unreported_; }

  /// Sets the status and the date of first appearance of each finding in `report`, which is the report of
  /// `runs`.
  void label(Report& report, std::span<const Run> runs) const;

  /// Brings the records up to date with a labelled report. Doing so twice changes nothing.
  void save(Report report, std::span<const Run> runs) const;

 private:
  std::filesystem::path folder_;
  std::map<std::string, Record> records_;
  std::vector<SavedCase> unreported_;
};

}  // namespace warpsift
