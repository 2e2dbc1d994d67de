#pragma once

#include <filesystem>
#include <string>

#include "model/report.hpp"

namespace warpsift {

/// The summary that a person reads at the end of a run. `out` is the folder that holds the report.
std::string terminal_summary(const Report& report, const std::filesystem::path& out, bool colour);

/// A failure's summary, what was expected and what came, and its figures.
std::string failure_text(const Failure& failure);

/// A failure's figures as indented tables, with the wrong cells in brackets.
std::string figures_text(const Failure& failure);

}  // namespace warpsift
