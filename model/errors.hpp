#pragma once

#include <stdexcept>

namespace warpsift {

/// Bad usage or input: exit 2. The message names the file, the field and the cause.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The machine or the target cannot run what was asked: exit 3. Never the kernel's fault.
struct CannotRun : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace warpsift
