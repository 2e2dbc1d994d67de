// Helps a user to tell a wrong contract from a wrong kernel.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/triage/failing_case.hpp"

namespace warpsift {

/// Tries other values for each contract key, and returns as KEY=VALUE those under which the entry point
/// passes both the shrunk case and the original one. It takes a fixed share of `shrink_time` at most. A
/// failure that is intermittent, or that costs a process, gets no hints.
std::vector<std::string> passing_settings(const Plan& plan, Worker& worker, const FailingCase& failing,
                                          const Evidence& evidence, Seconds shrink_time);

}  // namespace warpsift
