#pragma once

#include <vector>

#include "model/detail.hpp"
#include "model/reach.hpp"
#include "reports/markup.hpp"

namespace warpsift {

void draw_figure(Element parent, const Figure& figure);

/// A campaign's coverage over time, with a dot at each of `finding_seconds`. `points` must not be empty.
void draw_timeline(Element parent, const std::vector<CoveragePoint>& points,
                   const std::vector<double>& finding_seconds);

}  // namespace warpsift
