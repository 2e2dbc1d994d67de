#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/case.hpp"
#include "model/contract.hpp"
#include "model/op_spec.hpp"
#include "model/report.hpp"

namespace warpsift {

/// A finding that is kept between runs. It is stored as JSON in ID.record, beside its case in ID.json.
struct Record {
  Finding finding;
  std::string target;
  std::vector<std::string> overrides;
  uint64_t seed = 0;
  std::vector<std::string> devices;  ///< The kinds of device on which it is open.
  std::string architecture;          ///< The architecture of the last GPU on which it failed.
  std::string run;                   ///< In a history, the run that gave it its status.
  /// The outcomes of a sample of cases on its entry point, in the run that saw it.
  std::optional<Outcomes> outcomes;
  /// The contract of its entry point in that run. Records of warpsift 1 have none.
  std::shared_ptr<const Json> contract;
  std::optional<Case> value;  ///< Its case, unless that file has been removed.

  /// That contract, unless the op's schema has changed so that it no longer fits.
  std::optional<Contract> contract_for(const OpSpec& op) const;
  void fields(Field& field);
};

/// The record of one of a report's findings, whose case lies under `folder`. Throws InputError.
Record record_of(const Report& report, const Finding& finding, const std::filesystem::path& folder);

/// The records in a folder, by id. A file that cannot be read is added to `bad_files` with the cause.
std::vector<Record> load_records(const std::filesystem::path& folder, std::vector<std::string>& bad_files);

/// Saves the case and then the record, and returns the record's path.
std::filesystem::path save_record(const std::filesystem::path& folder, const Record& record);

}  // namespace warpsift
