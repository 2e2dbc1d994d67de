#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>

#include "harness/shared/signature.hpp"

namespace warpsift {

/// Collects the launch signature of a case's first call. Later calls are left out, because controls and
/// follow-up checks have other shapes.
class LaunchLog {
 public:
  /// Forgets the last case, and listens until `close`.
  void open();
  void close() { open_ = false; }
  /// Stops or resumes listening, and returns whether it was listening before.
  bool listen(bool listening) { return open_.exchange(listening); }

  /// Adds a launch. Any thread of the target may call this.
  void note(const char* kernel, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
            std::size_t shared_bytes);

  /// Valid only after `close`.
  const Signature& signature() const { return signature_; }

 private:
  std::atomic<bool> open_{false};
  std::mutex mutex_;
  Signature signature_;
};

/// Has CUPTI tell `log` of every launch in this process, whichever runtime or framework makes it. Throws
/// CannotRun.
void trace_gpu_launches(LaunchLog& log);

}  // namespace warpsift
