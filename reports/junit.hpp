#pragma once

#include <string>

#include "model/report.hpp"

namespace warpsift {

/// The report as JUnit XML, which has a failure or an error exactly when the exit code is not 0.
std::string junit_xml(const Report& report);

}  // namespace warpsift
