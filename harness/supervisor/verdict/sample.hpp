// The first generated cases of `check` serve as a fixed sample, on which two runs can compare how often they
// fail.
#pragma once

#include "harness/supervisor/session.hpp"

namespace warpsift {

/// A hash of the first `cases` cases that a plan generates for an entry point, and of all else that decides
/// how a steady target fares on them.
std::string sample_digest(const Session& session, const Plan& plan, std::size_t entry, int64_t cases);

/// Records in `outcomes` which cases they speak of.
void identify_cases(Outcomes& outcomes, const Session& session, const Plan& plan, std::size_t entry);

/// Runs up to `cases` of the cases that `drawing` generates for an entry point, and judges them by the
/// session's contract. It stops at the deadline or at a hang. The report counts none of them.
Outcomes run_sample(Session& session, Plan drawing, std::size_t entry, int64_t cases,
                    Clock::time_point deadline);

/// Gives each entry point that has a finding other than a hang the outcomes of a sample, for `accept` to
/// keep.
void sample_failing_entries(Session& session);

}  // namespace warpsift
