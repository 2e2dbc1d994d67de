// How evidence becomes a finding with an id, a saved case and a replay command.
#pragma once

#include "harness/supervisor/investigation.hpp"

namespace warpsift {

/// The name of an open finding's case begins so while it is being shrunk.
inline constexpr std::string_view unshrunk_prefix = "unshrunk-";

/// The id that evidence gets unless another finding has it.
std::string finding_id(const Entry& entry, const Evidence& evidence);

/// Adds evidence to the report as a finding and saves its case, or adds to the finding with its id and its
/// status. Returns the id. With `apart`, or if the usual id has another status, the id hashes the status too.
std::string file_finding(Session& session, const Sighting& sighting, const Evidence& evidence, int64_t count,
                         bool apart = false);

/// Adds to the count of the finding `id`; false if there is none.
bool count_towards(Session& session, const std::string& id, int64_t count);

/// Saves a confirmed case among the open findings, if the settings name them. Returns the file, if any.
std::optional<std::filesystem::path> save_unshrunk(const Session& session, const Evidence& evidence);

/// The shell command that shows a finding of this session again.
std::string replay_command(const Session& session, const Finding& finding, uint64_t seed);

}  // namespace warpsift
