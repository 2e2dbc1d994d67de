#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "harness/shared/messages.hpp"
#include "harness/supervisor/options.hpp"
#include "model/errors.hpp"
#include "model/report.hpp"

namespace warpsift {

class Target;

/// The report of a run while it is being written. Any thread may use it.
class ReportBuilder {
 public:
  /// Starts the run's clock.
  ReportBuilder(const Invocation& invocation, const ReportOptions& options);

  /// Fills in the target, its device and its seed, and adds a line for each selected entry point.
  void describe(const Target& target);

  /// The folder that receives the report and its cases.
  const std::filesystem::path& folder() const { return folder_; }
  Seconds elapsed() const { return Clock::now() - started_; }

  /// Calls `change` on the report under a lock, and returns its result. `Report::entries` begins with the
  /// plan's entry points, in the plan's order.
  template <class Change>
  auto edit(const Change& change) {
    const std::scoped_lock lock(mutex_);
    return change(report_);
  }

  /// Adds a note about the whole run, unless the report already has it.
  void note(const std::string& text);
  /// The same for one entry point.
  void note(std::size_t entry, const std::string& text);
  /// Records what a reply says besides its outcome: why the case was declined or could not run (for the first
  /// few distinct reasons), the smallest shift of a distribution that it would have detected, and the
  /// features that the target refused.
  void record_details(std::size_t entry, const Reply& reply);
  /// Records a mistake in an op's schema or reference, which makes the run exit with status 2.
  void record_bad_definition(const BadDefinition& mistake);

  /// Makes `checkpoint` write the report, so that a run that is killed still leaves its findings. Call it
  /// before any other thread starts.
  void enable_checkpoints() { checkpoints_ = true; }
  /// Writes the report so far, marked as unfinished, if checkpoints are enabled.
  void checkpoint();
  /// A copy of the report so far.
  Report snapshot();

 private:
  std::filesystem::path folder_;
  Clock::time_point started_ = Clock::now();
  bool checkpoints_ = false;
  std::mutex mutex_;
  std::mutex checkpoint_mutex_;
  Report report_;
};

}  // namespace warpsift
