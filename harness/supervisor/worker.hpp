#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "harness/shared/channel.hpp"
#include "harness/shared/status_page.hpp"
#include "harness/supervisor/process.hpp"
#include "harness/supervisor/sanitizer.hpp"
#include "harness/supervisor/settings.hpp"

namespace warpsift {

/// How to start and watch the workers of one target.
struct WorkerSetup {
  CommandLine command;
  Seconds timeout{10};   ///< For one call of the target.
  bool verbose = false;  ///< Pass on what workers print.
};

/// A worker process, replaced whenever it is lost. A crash or a hang comes back as an ordinary verdict.
class Worker {
 public:
  /// `setup` must outlive it. No process starts yet.
  explicit Worker(const WorkerSetup& setup);
  ~Worker();

  /// Starts a process and returns its hello. Throws InputError or CannotRun with the process's own complaint.
  Reply start();
  /// Ends the process; the next request starts a fresh one.
  void stop();

  /// Gives this process and its successors a plan, which must outlive them.
  void follow(const Plan& plan);

  /// Runs one case. `patience` scales the time and the steps that it may take.
  Reply run(std::size_t entry, const Case& value, double patience = 1);

  /// Begins a batch or the fuzzer. `should_stop` is asked while waiting, and makes the worker finish early.
  void begin(const Request& request, std::function<bool()> should_stop);
  /// The next reply. One that is `spent` is the process's last. Throws Interrupted.
  Reply receive(double patience = 1);
  /// Lets a worker that waits for an answer go on.
  void answer(const Request& request = {});

  /// Runs the processes that follow under a tool of compute-sanitizer, or under none. `run` then gives the
  /// tool's verdict where it has one, which may cost the process.
  void sanitize(std::optional<Sanitizer> tool);
  /// Whether the tool has begun to print a verdict. That may lag behind the case.
  bool sanitizer_has_spoken() const;
  /// Ends the process in good order, and returns the tool's verdict on all that it ran.
  std::optional<Verdict> hear_sanitizer();

  StatusPage& page() { return *page_; }

 private:
  struct Connection;

  void ensure_started();
  /// Waits a moment for a message or output. False once the process has hung up.
  bool listen();
  /// Lets a tool around the process print all that it has, and then stops.
  void wind_up();
  Reply lost();
  Reply stalled(Seconds waited);

  const WorkerSetup& setup_;
  Descriptor page_file_;
  std::unique_ptr<StatusPage, void (*)(StatusPage*)> page_;
  std::unique_ptr<Connection> connection_;
  const Plan* plan_ = nullptr;
  std::optional<Sanitizer> tool_;
  std::string tool_output_;  // Of the process that has ended.
  std::function<bool()> should_stop_;
};

}  // namespace warpsift
