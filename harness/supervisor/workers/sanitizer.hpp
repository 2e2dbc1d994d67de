// Running a worker under compute-sanitizer, and reading what that prints.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "harness/supervisor/workers/process.hpp"
#include "model/description.hpp"
#include "model/names.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// The tools of compute-sanitizer. A process runs under one at a time.
BOOST_DEFINE_ENUM_CLASS(Sanitizer, memcheck, racecheck, synccheck);
inline constexpr std::array all_sanitizers{Sanitizer::memcheck, Sanitizer::racecheck, Sanitizer::synccheck};

/// Throws CannotRun, with the remedy, unless the device is a GPU and the program can be started.
void require_sanitizer(const DeviceInfo& device);

/// A worker's command under the tool.
CommandLine under_sanitizer(CommandLine worker, Sanitizer tool);

/// The first error that the tool blames on a kernel. If there is none and the tool says that it cannot work
/// here, the verdict is `not_runnable`.
std::optional<Verdict> read_sanitizer_output(std::string_view output);

/// The tool that reported a failure, if any did. The failure cannot be reproduced without that tool.
std::optional<Sanitizer> sanitizer_of(const Failure& failure);

}  // namespace warpsift
