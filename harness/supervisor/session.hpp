#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/supervisor/offers.hpp"
#include "harness/supervisor/worker.hpp"
#include "model/report.hpp"

namespace warpsift {

/// The cores that this process may run on.
int usable_cores();

/// Whether the target's workers are Python processes.
bool is_python(const std::string& target);

/// The ops that `--op` values name, each an op or a family; all ops for none. Throws InputError.
std::vector<const Op*> selected_ops(const std::vector<std::string>& words);

/// One target on one device, with its selected entry points and the report that grows about them.
class Session {
 public:
  /// Starts a first worker and reads its description. Throws InputError or CannotRun.
  explicit Session(Settings settings);

  const Settings& settings() const { return settings_; }
  const DeviceInfo& device() const { return report_.device; }
  /// The selected entry points that can run here. Change it only before the first `take_worker`.
  Plan& plan() { return plan_; }
  const Plan& plan() const { return plan_; }
  /// What the target said of `plan().entries[entry]`.
  const Offer& offer(std::size_t entry) const { return offers_[entry]; }
  int jobs() const;
  Seconds elapsed() const { return Clock::now() - started_; }
  Seconds timeout() const { return setup_.timeout; }
  /// What replacing a worker costs, from 1 for the cheapest; the same in every run.
  int restart_cost() const;

  /// A worker that follows the plan and has run nothing. Any thread may ask.
  std::unique_ptr<Worker> take_worker();

  /// Changes the report, from any thread. `report.entries` begins with the plan's entry points.
  template <class Edit>
  auto record(const Edit& edit) {
    const std::scoped_lock lock(mutex_);
    return edit(report_);
  }
  /// Notes why a case was declined or could not run, once for each of the first few reasons, and the
  /// least shift that it would have seen.
  void record_reason(std::size_t entry, const Reply& reply);

  /// Writes the report as it stands, marked as unfinished, if the settings ask for that.
  void checkpoint();

  /// The report as it stands.
  Report snapshot();
  /// The same, with what is missing from it as errors. With `each_must_run`, an entry point that ran no case
  /// is an error in it.
  Report finish(bool each_must_run);

 private:
  void select(Description description);

  Settings settings_;
  Clock::time_point started_ = Clock::now();
  WorkerSetup setup_;
  std::vector<Offer> offers_;
  Plan plan_;
  std::mutex mutex_;
  std::mutex checkpoint_mutex_;
  Report report_;
  std::unique_ptr<Worker> first_worker_;
};

}  // namespace warpsift
