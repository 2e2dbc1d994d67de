#pragma once

#include <stdexcept>

namespace warpsift {

inline constexpr int exit_clean = 0;
inline constexpr int exit_findings = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_cannot_run = 3;

/// Bad usage or input: exit 2. The message names the file, the field and the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The reference or the schema of an op is at fault: exit 2, and never a finding.
struct BadDefinition : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The machine or the target cannot run what was asked: exit 3. Never the kernel's fault.
struct CannotRun : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace warpsift
