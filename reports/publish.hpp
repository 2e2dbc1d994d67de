#pragma once

#include <filesystem>

#include "model/report.hpp"

namespace warpsift {

/// Prints the summary and writes the report's files into `out`. Returns the exit code.
int publish(Report report, const std::filesystem::path& out);

/// Clears from `out` whatever could be mistaken for the result of the run that is starting. It removes the
/// formats that `warpsift report` can write again, and renames a green report.json. A red one stays, since
/// its findings are still needed.
void withdraw_report(const std::filesystem::path& out);

/// The subcommand that wrote the report in `out`; empty if none there can be read.
std::string command_of_report(const std::filesystem::path& out);

/// The report that a user names by its file or its folder.
std::filesystem::path report_file(const std::filesystem::path& place);
/// Reads a report.json, or throws an InputError.
Report load_report(const std::filesystem::path& file);

/// Prints the summary of a stored report, and writes its other formats into `out`.
void publish_again(const std::filesystem::path& file, const std::filesystem::path& out);

}  // namespace warpsift
