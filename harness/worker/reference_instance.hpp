#pragma once

#include <warpsift/target.h>

#include <initializer_list>
#include <string>

#include "harness/schema/reference_runner.hpp"
#include "harness/shared/status_page.hpp"

namespace warpsift {

/// Creates the instance "reference:OP" from the first of these targets that has it. Some targets may be null.
/// While the reference runs, the status page says so, and a crash or a stall is not blamed on the kernel.
schema::CallReference open_reference(const std::string& op,
                                     std::initializer_list<const warpsift_target*> targets, StatusPage& page);

}  // namespace warpsift
