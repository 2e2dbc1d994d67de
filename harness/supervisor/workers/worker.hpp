#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "harness/shared/channel.hpp"
#include "harness/shared/status_page.hpp"
#include "harness/supervisor/clock.hpp"
#include "harness/supervisor/target/source_trees.hpp"
#include "harness/supervisor/workers/fork_server.hpp"
#include "harness/supervisor/workers/process.hpp"
#include "harness/supervisor/workers/sanitizer.hpp"
#include "harness/supervisor/workers/timeouts.hpp"

namespace warpsift {

/// How to start and watch the workers of one target.
struct WorkerSetup {
  CommandLine command;
  Seconds timeout{10};   ///< The time that one call of the target may take.
  bool verbose = false;  ///< Pass on what workers print.
  std::optional<SourceTrees> trees;
  std::function<void(const std::string&)> take_note;  ///< Gets a worker's notes for the report.
  std::string target;                                 ///< The target's name, for messages.
  /// Gets the hello of each new process, and throws if that process must not be used. It may be empty.
  std::function<void(const Reply&)> check_hello;
  std::shared_ptr<ForkServers> forks;  ///< Null if each worker is a new program.
  std::shared_ptr<FuzzingTimeouts> fuzzing_timeouts = std::make_shared<FuzzingTimeouts>();
};

/// A worker process, which is replaced whenever it is lost. A crash or a hang is returned as an ordinary
/// verdict.
class Worker {
 public:
  /// `setup` must outlive it. No process starts yet.
  explicit Worker(const WorkerSetup& setup);
  ~Worker();

  /// Starts a process and returns its hello. Throws InputError or CannotRun with the process's own complaint.
  Reply start();
  /// Starts a process unless one is running.
  void ensure_started();
  /// Ends the process; the next request starts a fresh one.
  void stop();

  /// Gives this process and its successors a plan, which must outlive them.
  void follow(const Plan& plan);
  const Plan& plan() const { return *plan_; }
  /// The time that one call of the target may take.
  Seconds timeout() const { return setup_.timeout; }

  /// Runs one case. `timeout_scale` scales its timeout and the emulator's step budget.
  Reply run(std::size_t entry, const Case& value, double timeout_scale = 1);

  /// Starts a batch or the fuzzer. `should_stop` is polled while `receive` waits, and makes the worker finish
  /// early.
  void begin(const Request& request, std::function<bool()> should_stop);
  /// Waits for the next reply. A reply with `worker_lost` is the last of its process. Throws Interrupted or
  /// WrongTree.
  Reply receive(double timeout_scale = 1);
  /// Sends an answer to a worker that is waiting for one, which lets it continue.
  void answer(const Request& request = {});

  /// Runs the processes that follow under a tool of compute-sanitizer, or under none. `run` then gives the
  /// tool's verdict where it has one, which may cost the process.
  void sanitize(std::optional<Sanitizer> tool);
  /// Whether the tool has begun to print an error. Its output may lag behind the case.
  bool sanitizer_has_reported() const;
  /// Ends the process cleanly, and returns the tool's verdict on everything that the process ran.
  std::optional<Verdict> collect_sanitizer_verdict();

  StatusPage& page() { return *page_; }
  /// At least twice as many as the calls of the target that the latest process has made.
  uint64_t heartbeats() const { return page_->heartbeat; }

 private:
  struct Connection;

  /// The next reply that has arrived, if any. Notes and errors that precede it are handled first.
  std::optional<Reply> take_reply();
  /// How fast the clock that detects a hang runs, given what the process's children are doing.
  double clock_speed() const;
  /// The entry point that a fuzzer is calling, if one is.
  std::optional<std::size_t> fuzzed_entry() const;
  /// Waits briefly for a message or for output. Returns false once the process has closed its socket or
  /// ended.
  bool listen();
  /// Waits until any tool around the process has printed everything, and then stops the process.
  void shut_down();
  /// Throws BadDefinition if a reference is running. `what` ends the sentence.
  void blame_any_reference(std::string_view what) const;
  Reply lost();
  Reply stalled(Seconds waited);

  const WorkerSetup& setup_;
  Descriptor page_file_;
  std::unique_ptr<StatusPage, void (*)(StatusPage*)> page_;
  std::unique_ptr<Connection> connection_;
  const Plan* plan_ = nullptr;
  std::optional<Sanitizer> tool_;
  std::string tool_output_;  // What the tool printed for the last process that ended.
  std::function<bool()> should_stop_;
  bool fuzzing_ = false;
};

/// Makes a worker follow a variation of its plan for as long as this object lives.
class TemporaryPlan {
 public:
  TemporaryPlan(Worker& worker, Plan plan) : worker_(worker), usual_(worker.plan()), plan_(std::move(plan)) {
    worker_.follow(plan_);
  }
  TemporaryPlan(const TemporaryPlan&) = delete;
  ~TemporaryPlan() { worker_.follow(usual_); }

 private:
  Worker& worker_;
  const Plan& usual_;
  Plan plan_;
};

/// The plan with another contract for one entry point.
Plan with_contract(Plan plan, std::size_t entry, Contract contract);

}  // namespace warpsift
