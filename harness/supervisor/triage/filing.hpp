// How evidence becomes a finding with an id, a saved case and a replay command.
#pragma once

#include "harness/supervisor/triage/investigation.hpp"

namespace warpsift {

/// The name of an open finding's case begins so while it is being shrunk.
inline constexpr std::string_view unshrunk_prefix = "unshrunk-";

/// The id that evidence gets unless another finding has it.
std::string finding_id(const Entry& entry, const Evidence& evidence);

/// Counts a failure towards the finding with the evidence's id and status, which is added to the report with
/// its case if it is new. Returns the id. With `apart`, or if the usual id has another status, the id hashes
/// the status too.
std::string file_finding(Session& session, const FailingCase& failing, const Evidence& evidence,
                         bool apart = false);

/// Counts a failure towards the finding `id`; false if there is none.
bool count_towards(Session& session, const std::string& id);

/// The finding `id` among `findings`, or null.
Finding* find_finding(std::vector<Finding>& findings, const std::string& id);

/// Saves a confirmed case among the open findings, if the settings name them. Returns the file, if any.
std::optional<std::filesystem::path> save_unshrunk(const Session& session, const Evidence& evidence);

}  // namespace warpsift
