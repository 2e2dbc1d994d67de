// The first cases that `check` generates serve as a fixed sample, on which two runs can compare how often a
// target fails.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"

namespace warpsift {

/// A hash of the first `cases` cases that a plan generates for an entry point, and of everything else that
/// decides their outcomes on a deterministic target.
std::string sample_digest(const DeviceInfo& device, const Plan& plan, std::size_t entry, int64_t cases);

/// Records in `outcomes` which cases they belong to, so that a later run can draw the same ones.
void identify_cases(Outcomes& outcomes, const DeviceInfo& device, const Plan& plan, std::size_t entry);

/// Runs up to `cases` of the cases that `drawing` generates for an entry point, and judges them by the
/// target's own contract. It stops at the deadline or at a hang.
Outcomes run_sample(const Target& target, WorkerPool& workers, Plan drawing, std::size_t entry, int64_t cases,
                    Clock::time_point deadline);

/// Runs a sample on each entry point that has a finding other than a hang, and puts the outcomes in the
/// report for `accept` to keep. The tally counts none of these cases.
void sample_failing_entries(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                            Seconds most_time, std::optional<int64_t> most_cases);

}  // namespace warpsift
