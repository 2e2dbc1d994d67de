#pragma once

#include <warpsift/target.h>

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <string>

#include "harness/shared/channel.hpp"
#include "harness/worker/configurations.hpp"
#include "harness/worker/observer.hpp"
#include "harness/worker/target_launcher.hpp"

namespace warpsift {

/// The main loop of a worker. It runs the supervisor's requests on one target.
class Server {
 public:
  /// `references` has the references of the ops that the target's host defines, and may be null.
  Server(const warpsift_target& target, const warpsift_target* references, Device& device, StatusPage& page,
         Configurations& configurations)
      : target_(target),
        references_(references),
        device_(device),
        page_(page),
        configurations_(configurations) {}

  /// Sends the hello message and answers requests. The process ends when the supervisor closes the socket.
  [[noreturn]] void serve(const std::string& about);

  const Plan& plan() const { return plan_; }
  Device& device() { return device_; }
  StatusPage& page() { return page_; }
  Observer& observer() { return observer_; }

  /// Notes a generated case on the status page and runs it. Its features go to `counters`, if there are any.
  Reply run(const Origin& origin, std::span<uint8_t> counters = {});

  /// Called when a started case ends, with its reply and the time that the worker spent on it. During the
  /// call, the status page still names that case, and no later case has touched the counters. It may `tell`
  /// and `ask`, but must not start or run a case.
  using Done = std::function<void(Reply, std::chrono::nanoseconds spent)>;
  /// Like `run`, but on a GPU the case may end in a later call of `start`, `run` or `drain`, so that the host
  /// can prepare one case while the GPU works on another. Cases end in the order in which they were started.
  /// `value` is the origin's case, if the caller has drawn it already.
  void start(Origin origin, std::span<uint8_t> counters, Done done, std::optional<Case> value = std::nullopt);
  /// Ends every case that was started.
  void drain();
  /// Has `work` called whenever a case waits for a GPU. It must not start, run or end a case.
  void while_waiting(std::function<void()> work) { while_waiting_ = std::move(work); }

  /// Sends a reply with what has been reached, and ends the process if it says that the device is unusable.
  void tell(Reply reply);
  /// Sends a reply and waits for the supervisor's answer.
  Request ask(Reply reply);

 private:
  struct Started {
    Origin origin;
    std::span<uint8_t> counters;
    Done done;
    std::optional<Case> value;  ///< It is drawn early if a wait for the device leaves time for that.
  };

  Reply run(Started& started);
  void end_oldest();
  Request next_request();
  Reply run(std::size_t entry, const Case& value, Features& features, double timeout_scale,
            const std::string& record = "");
  /// Runs a case by calling `once`. If two of its writes could have landed in either order, runs it again in
  /// the other order, and fails if that changes whether it passes.
  Verdict in_both_orders(const std::function<Verdict()>& once);
  [[noreturn]] void show(const Request& request);
  void run_batch(const Request& request);
  void work_while_waiting();

  const warpsift_target& target_;
  const warpsift_target* references_;
  Device& device_;
  StatusPage& page_;
  Configurations& configurations_;
  Channel channel_{channel_descriptor};
  Observer observer_{device_};
  bool emulated_ = false;
  Plan plan_;
  Call call_;
  std::deque<Started> started_;
  std::function<void()> while_waiting_;
  std::map<std::size_t, std::unique_ptr<TargetLauncher>> launchers_;  // By entry, made on first use.
};

/// Ends a worker at once. Destructors of CUDA state, Python and libFuzzer have nothing to save, and may hang.
[[noreturn]] void end_worker(int status);

}  // namespace warpsift
