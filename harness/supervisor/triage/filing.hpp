// How evidence becomes a finding, with an id, a saved case and a replay command.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/supervisor/triage/failing_case.hpp"
#include "harness/supervisor/triage/replay_command.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"

namespace warpsift {

/// The file of an open finding's case has this prefix while the case is being shrunk.
inline constexpr std::string_view unshrunk_prefix = "unshrunk-";

/// The id that evidence gets, unless a finding with another status already has it.
std::string finding_id(const Entry& entry, const Evidence& evidence);

/// The finding with this id, or null.
Finding* find_finding(std::vector<Finding>& findings, const std::string& id);

/// Adds findings to the report and saves their cases.
class Filing {
 public:
  /// Cases are saved beside the report, and also in `open_findings` if that is given.
  Filing(const Plan& plan, ReportBuilder& builder, const ReplayCommands& replays,
         std::optional<std::filesystem::path> open_findings = std::nullopt)
      : plan_(plan), builder_(builder), replays_(replays), open_findings_(std::move(open_findings)) {}

  /// Counts a failure towards the finding that has the evidence's id and status, and adds that finding if it
  /// is new. Returns its id. With `apart`, or if a finding with another status has the usual id, the status
  /// is hashed into the id too.
  std::string file(const FailingCase& failing, const Evidence& evidence, bool apart = false);

  /// Counts a failure towards the finding with this id. Returns false if there is none.
  bool count_towards(const std::string& id);

  /// Saves a confirmed case among the open findings, in case the run is killed while shrinking it. Returns
  /// the file if one was written.
  std::optional<std::filesystem::path> save_unshrunk(const Evidence& evidence) const;

 private:
  void save_case(const Finding& finding, const std::string& text) const;

  const Plan& plan_;
  ReportBuilder& builder_;
  const ReplayCommands& replays_;
  std::optional<std::filesystem::path> open_findings_;
};

}  // namespace warpsift
