#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/supervisor/target/description.hpp"
#include "harness/supervisor/workers/worker.hpp"
#include "model/errors.hpp"
#include "model/report.hpp"

namespace warpsift {

/// The cores that this process may run on.
int usable_cores();

/// Whether the target's workers are Python processes.
bool is_python(const std::string& target);

/// Whether `--op` values, each an op or a family, name this op. No values name all.
bool selects(const std::vector<std::string>& words, const Op& op);

/// The ops that they name, among warpsift's own and those of the offers. Throws InputError for an unknown
/// one.
std::vector<const Op*> selected_ops(const std::vector<std::string>& words,
                                    const std::vector<DescribedEntry>& described_entries = {});

/// One target on one device, with its selected entry points and the report that grows about them.
class Session {
 public:
  /// Starts a first worker and reads its description. Throws InputError or CannotRun.
  explicit Session(Settings settings);

  const Settings& settings() const { return settings_; }
  const DeviceInfo& device() const { return report_.device; }
  /// The selected entry points that can run here. A worker that is running does not see a change.
  Plan& plan() { return plan_; }
  const Plan& plan() const { return plan_; }
  /// What the target said of `plan().entries[entry]`.
  const DescribedEntry& described(std::size_t entry) const { return described_[entry]; }
  /// The same for all selected entry points. Those that cannot run here come after the plan's.
  const std::vector<DescribedEntry>& described_entries() const { return described_; }
  /// The entry points that the target describes but keeps out of a run on this device, selected or not.
  const std::vector<DescribedEntry>& withheld() const { return withheld_; }
  /// The names of the entry points that `--op` and `--entry` left out.
  const std::vector<std::string>& deselected() const { return report_.deselected; }
  /// The number of cases that `check` generates for an entry point.
  int64_t cases_for(std::size_t entry) const;
  int jobs() const;
  /// The GPUs that a worker can see.
  int gpus() const { return gpus_; }
  const WorkerSetup& worker_setup() const { return setup_; }
  Seconds elapsed() const { return Clock::now() - started_; }
  Seconds timeout() const { return setup_.timeout; }
  /// What replacing a worker costs, from 1 for the cheapest; the same in every run.
  int restart_cost() const;

  /// A worker that follows the plan and has run nothing. Any thread may ask.
  std::unique_ptr<Worker> take_worker();
  /// Lends `job` a worker that may have run cases already, since a Python target is slow to start.
  void with_spare_worker(const std::function<void(Worker&)>& job);

  /// Runs again, on a spare worker, a case that the machine could not run. Any other reply is returned as it
  /// is.
  Reply retried(std::size_t entry, const std::function<Case()>& value, Reply reply);

  /// Changes the report, from any thread. `report.entries` begins with the plan's entry points.
  template <class Edit>
  auto record(const Edit& edit) {
    const std::scoped_lock lock(mutex_);
    return edit(report_);
  }
  /// Adds a note on the whole run, unless the report has it.
  void note(const std::string& text);
  /// The same for one entry point.
  void note(std::size_t entry, const std::string& text);
  /// Notes why a case was declined or could not run, once for each of the first few reasons, and the
  /// least shift that it would have seen and what the target refused.
  void record_reason(std::size_t entry, const Reply& reply);
  /// Notes a mistake in a reference, which makes the run exit with status 2.
  void record_bad_definition(const BadDefinition& mistake);

  /// Writes the report as it stands, marked as unfinished, if the settings ask for that.
  void checkpoint();

  /// The report as it stands.
  Report snapshot();

 private:
  void select(Description description);

  Settings settings_;
  Clock::time_point started_ = Clock::now();
  WorkerSetup setup_;
  std::vector<DescribedEntry> described_;
  std::vector<DescribedEntry> withheld_;
  Plan plan_;
  std::mutex mutex_;
  std::mutex checkpoint_mutex_;
  Report report_;
  int gpus_ = 0;
  std::unique_ptr<Worker> first_worker_;
  std::unique_ptr<Worker> spare_worker_;
};

}  // namespace warpsift
