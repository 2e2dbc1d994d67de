#pragma once

#include <filesystem>

#include "model/report.hpp"

namespace warpsift {

/// Prints the summary and writes the report's files into `out`. Returns the exit code.
int publish(Report report, const std::filesystem::path& out);

/// The report that a user names by its file or its folder.
std::filesystem::path report_file(const std::filesystem::path& place);
/// Throws InputError.
Report load_report(const std::filesystem::path& file);

/// Prints the summary of a stored report, and writes its other formats into `out`.
void publish_again(const std::filesystem::path& file, const std::filesystem::path& out);

}  // namespace warpsift
