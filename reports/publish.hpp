#pragma once

#include <filesystem>

#include "model/report.hpp"

namespace warpsift {

/// Prints the summary and writes the report's files into `out`. Returns the exit code.
int publish(Report report, const std::filesystem::path& out);

}  // namespace warpsift
