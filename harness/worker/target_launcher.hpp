#pragma once

#include <warpsift/target.h>

#include <array>
#include <memory>

#include "harness/run/launcher.hpp"
#include "harness/schema/reference_runner.hpp"
#include "harness/shared/plan.hpp"
#include "harness/shared/status_page.hpp"
#include "harness/worker/device.hpp"

namespace warpsift {

/// Calls one entry point of a target through the ABI, and guards the memory around each call.
class TargetLauncher final : public Launcher {
 public:
  /// Makes an instance of the entry point, or throws CannotRun. All arguments must outlive the launcher.
  /// `meanwhile` is called while the device works. `references` has the references of the ops that
  /// the target's host defines, and may be null.
  TargetLauncher(const warpsift_target& target, const warpsift_target* references, const Entry& entry,
                 Device& device, Call& call, StatusPage& page, std::function<void()> meanwhile);

  Call& new_call() override;
  Call& new_unread_call() override;
  void launch(const char* verb) override;
  void burst(int64_t launches) override;
  void launch_on(std::vector<std::byte>& workspace) override;
  void capture() override;
  void replay() override;
  schema::ReferenceRunner& reference() override;

  /// Adds to a failure the message that the target left with its last call, if that call succeeded.
  void add_remark(Verdict& verdict) const;

 private:
  int64_t workspace_bytes();
  void add_workspace();
  /// Puts the arguments where the target will find them; false if none is on the device.
  bool place();
  void describe_arguments();
  int32_t invoke(const char* verb);
  /// Ends the case unless the device, the call's status and the guards are all in order.
  void conclude(int32_t status, bool on_device);
  /// Ends the case as not runnable if the call failed by a fault of the machine.
  void require_runnable(int32_t status) const;
  void require_ok(int32_t status) const;

  const warpsift_target& target_;
  const warpsift_target* references_;
  const Entry& entry_;
  Device& device_;
  Call& call_;
  StatusPage& page_;
  std::function<void()> meanwhile_;
  bool on_cpu_;
  DLDevice place_;
  std::unique_ptr<void, void (*)(void*)> instance_{nullptr, nullptr};
  std::vector<std::byte*> storages_;
  std::vector<warpsift_argument> arguments_;
  std::array<char, 8192> message_{};
  std::string remark_;
  std::optional<schema::ReferenceRunner> reference_;
};

}  // namespace warpsift
