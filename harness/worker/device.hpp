#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "emulator/control.h"
#include "harness/run/call.hpp"
#include "harness/shared/messages.hpp"
#include "model/description.hpp"
#include "model/verdict.hpp"

namespace warpsift {

class LaunchLog;

/// Where a target's tensors live and its kernels run. A device that runs out of memory throws CaseEnded.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceInfo info() const = 0;
  virtual void* stream() const { return nullptr; }
  /// Whether tensors lie between guard bands. If not, each has an allocation of its own and the device guards
  /// it.
  virtual bool has_bands() const { return true; }
  /// Whether a fault has left it unusable for the rest of this process.
  bool is_unusable() const { return unusable_; }
  void mark_unusable() { unusable_ = true; }

  /// Starts a case. The emulator takes its schedule from `seed`, and scales its step budget by
  /// `timeout_scale`.
  virtual void begin_case(uint64_t /*seed*/, double /*timeout_scale*/) {}
  /// Counts the kernels' branches into `counters`, on a device that can see them.
  virtual void count_branches(std::span<uint8_t> /*counters*/) {}
  /// Starts to record what the kernels compare in the next call that has tensors on the device.
  virtual void record_comparisons() {}
  /// Returns the recorded comparisons, on a device that can see them. They stay valid until the next
  /// recording starts.
  virtual std::span<const warpsift_emulator_comparison> take_comparisons() { return {}; }
  /// Notes launches in `log`, and closes it whenever a call ends. False on a device that has no launches;
  /// throws CannotRun if it has some and cannot see them.
  virtual bool watch_launches(LaunchLog& /*log*/) { return false; }
  /// Returns the lines of kernel source whose code was loaded since the previous call. Only the emulator has
  /// any.
  virtual SourceLines source_lines() const { return {}; }
  /// Returns the lines that ran for the first time since the previous call.
  virtual SourceLines take_run_lines() { return {}; }

  /// Whether `upload` can fill an argument from its MatrixFill. The first question may take a moment.
  virtual bool can_fill() { return false; }
  /// Copies the call's device arguments to the device, and sets the address of each one's storage in
  /// `storages`. Calls with the same layouts get the same addresses.
  virtual void upload(const Call& call, std::vector<std::byte*>& storages) = 0;
  /// Waits for the target's work and copies the results back. Returns the fault that the target met, if any.
  /// An asynchronous device calls `meanwhile` before it waits.
  virtual std::optional<Failure> download(const Call& call, const std::function<void()>& meanwhile) = 0;

  /// The fault that the target met in a call with no argument on the device.
  virtual std::optional<Failure> take_fault() { return std::nullopt; }
  /// Reports the first two writes to one word, since the previous call, that could have landed in either
  /// order. Only the emulator sees such collisions.
  virtual std::optional<Failure> take_collision() { return std::nullopt; }
  /// Makes such writes land in the other order.
  virtual void reverse_collisions(bool /*reversed*/) {}

  /// Records what `enqueue` puts on the stream as the graph. Returns the failure if it cannot be captured.
  virtual std::optional<Failure> capture(const std::function<void()>& enqueue) = 0;
  virtual void replay() = 0;

 private:
  bool unusable_ = false;
};

/// Plain host memory, for a Python target without a GPU.
std::unique_ptr<Device> host_device();

}  // namespace warpsift
