#pragma once

#include <filesystem>
#include <string>

#include "model/report.hpp"

namespace warpsift {

/// The summary that a person reads at the end of a run. `out` is the folder that holds the report.
std::string terminal_summary(const Report& report, const std::filesystem::path& out, bool colour);

}  // namespace warpsift
