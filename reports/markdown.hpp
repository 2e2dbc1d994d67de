#pragma once

#include <string>

#include "model/report.hpp"

namespace warpsift {

/// A summary for a pull request, in GitHub's Markdown. It always fits in one comment.
std::string markdown_summary(const Report& report);

}  // namespace warpsift
