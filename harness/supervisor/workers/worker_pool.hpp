#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/workers/worker.hpp"

namespace warpsift {

/// The number of cores that this process may run on.
int usable_cores();

/// Starts the workers of one target and hands them out. Once it has a plan, any thread may use it.
class WorkerPool {
 public:
  /// Starts a first worker, which settles the device. `take_note` gets the notes that workers send for the
  /// report. Throws InputError or CannotRun.
  WorkerPool(TargetOptions target, WorkerOptions options, std::filesystem::path project,
             std::function<void(const std::string&)> take_note);

  /// The first worker's greeting, which names the device and describes the target.
  const Reply& hello() const { return hello_; }
  /// Sets the plan that the workers get. It must outlive them.
  void follow(const Plan& plan) { plan_ = &plan; }

  /// A worker that follows the plan and has run nothing.
  std::unique_ptr<Worker> take();
  /// The same, on one of several GPUs.
  std::unique_ptr<Worker> take_on_gpu(int gpu);
  /// Lends `job` a worker that may have run cases already. That saves the slow start of a Python target.
  void with_spare(const std::function<void(Worker&)>& job);
  /// If `reply` says that the machine could not run a generated case, runs the case again on a spare worker
  /// and returns the new reply. A far case that is too large for the limit on address space would fit no
  /// other worker, and counts as declined. Any other reply is returned unchanged.
  Reply retried(std::size_t entry, const std::function<Case()>& value, Reply reply);

  const WorkerOptions& options() const { return options_; }
  /// The number of workers that should run at once: `--jobs`, or else a default that suits the device.
  int jobs() const;
  /// The number of GPUs that a worker can see.
  int gpus() const { return gpus_; }
  /// Whether the workers are Python processes.
  bool is_python() const { return is_python_; }
  /// The time that one call of the target may take.
  Seconds timeout() const { return setup_.timeout; }
  FuzzingTimeouts& fuzzing_timeouts() const { return *setup_.fuzzing_timeouts; }
  /// The relative cost of replacing a worker, where 1 is the cheapest. It is not measured, so that it is the
  /// same in every run.
  int restart_cost() const;

 private:
  bool on_gpu() const { return hello_.device->kind == "cuda"; }
  /// Moves the worker, if there is one, out of one of the members that the mutex guards.
  std::unique_ptr<Worker> take_from(std::unique_ptr<Worker>& slot);

  TargetOptions target_;
  WorkerOptions options_;
  std::filesystem::path project_;
  bool is_python_;
  WorkerSetup setup_;
  Reply hello_;
  int gpus_ = 0;
  const Plan* plan_ = nullptr;
  std::mutex mutex_;
  std::map<int, WorkerSetup> setups_by_gpu_;
  std::unique_ptr<Worker> first_;
  std::unique_ptr<Worker> spare_;
};

}  // namespace warpsift
