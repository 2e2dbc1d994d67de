// The shell command that shows a finding again.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/target/target.hpp"
#include "model/report.hpp"

namespace warpsift {

/// Writes the replay commands of one run's findings. Each comes in two forms: with the paths as the user gave
/// them, and with relative paths that work in any copy of the working folder.
class ReplayCommands {
 public:
  /// `out` is the folder of the run's report. The target must outlive this object.
  ReplayCommands(Invocation invocation, const Target& target, WorkerOptions workers,
                 std::filesystem::path out);

  /// Sets both forms for a finding that was seen under `seed`.
  void set(Finding& finding, uint64_t seed) const;

 private:
  std::string command(const Finding& finding, uint64_t seed, bool relative) const;

  Invocation invocation_;
  const Target& target_;
  WorkerOptions workers_;
  std::filesystem::path out_;
};

/// Makes a finding's replay commands call `program` on the case under `out`, and keeps their flags.
void move_replay(Finding& finding, const std::string& program, const std::filesystem::path& out);

}  // namespace warpsift
