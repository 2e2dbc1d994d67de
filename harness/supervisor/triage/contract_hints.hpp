// Tells a wrong declaration from a wrong kernel.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/triage/investigation.hpp"

namespace warpsift {

/// The settings of one contract key, as KEY=VALUE, under which the entry point passes both the evidence's
/// case and the larger one that it was shrunk from. A failure that is not steady, or costs a process, gets
/// none.
std::vector<std::string> passing_settings(const Session& session, Worker& worker, const FailingCase& failing,
                                          const Evidence& evidence);

}  // namespace warpsift
