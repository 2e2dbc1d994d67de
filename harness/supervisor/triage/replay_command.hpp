// The shell command that shows a finding again.
#pragma once

#include "harness/supervisor/session.hpp"

namespace warpsift {

/// Gives a finding of this session its replay command, in both forms.
void set_replay(Finding& finding, const Session& session, uint64_t seed);

/// Points a finding's replay command at its case under the settings' `--out`, and keeps its flags.
void move_replay(Finding& finding, const Settings& settings);

}  // namespace warpsift
