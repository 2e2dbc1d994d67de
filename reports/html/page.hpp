#pragma once

#include <string>

#include "model/report.hpp"

namespace warpsift {

/// The report as one page that has no script and loads nothing.
std::string html_page(const Report& report);

}  // namespace warpsift
