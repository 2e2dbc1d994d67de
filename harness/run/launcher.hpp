#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "harness/run/call.hpp"
#include "model/verdict.hpp"

namespace warpsift {

namespace schema {
class ReferenceRunner;
}

/// Ends a case early: the target declined, failed, faulted or broke a guard. The harness catches it; ops let
/// it pass.
struct CaseEnded {
  Verdict verdict;
};

/// The interface through which an op calls an entry point. Each method that runs something waits for it to
/// end, and may throw CaseEnded.
class Launcher {
 public:
  virtual ~Launcher() = default;

  /// Clears the launcher's only Call, and returns it to be filled.
  virtual Call& new_call() = 0;
  /// Like `new_call`, for a caller that reads no input before the launch. The device may then fill large
  /// inputs itself.
  virtual Call& new_unread_call() { return new_call(); }
  /// Runs the call with `verb`. The verb "run" also gets the workspace that the contract asks for.
  virtual void launch(const char* verb) = 0;
  /// Enqueues "run" that many times, and waits only for the last. By default this is one plain launch.
  virtual void burst(int64_t /*launches*/) { launch("run"); }
  /// Runs "run" on a workspace that starts with these bytes, and replaces them with what the target left
  /// there.
  virtual void launch_on(std::vector<std::byte>& /*workspace*/) { launch("run"); }
  /// Captures "run" in a CUDA graph, which executes nothing.
  virtual void capture() = 0;
  /// Runs the captured graph on the call, whose layouts are those that were captured.
  virtual void replay() = 0;

  /// The reference of an op that a schema defines.
  virtual schema::ReferenceRunner& reference() { throw std::logic_error("this launcher has no reference"); }
  /// The number of the latest call, if calls are being recorded.
  virtual int64_t latest_call() const { return -1; }
};

}  // namespace warpsift
