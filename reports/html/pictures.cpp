#include "reports/html/pictures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "reports/text.hpp"

namespace warpsift {
namespace {

std::string classes_of(const Figure& figure, int64_t column, Mark mark) {
  return fmt::format("{}{}", name_of(mark), figure.cut == column ? " cut" : "");
}

void draw_bars(Element row, const Figure& figure) {
  double low = INFINITY;
  double high = -INFINITY;
  for (const double value : figure.bars) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, value);
  }
  row.styled("bars").add("th");
  for (int64_t column = 0; column < std::ssize(figure.bars); ++column) {
    // The lowest value gets a short bar, which sets it apart from a masked one that has none.
    const double value = figure.bars[column];
    const double share = high > low ? (value - low) / (high - low) : 1;
    row.add("td")
        .styled(classes_of(figure, column, figure.rows[0].cells[column].mark))
        .add("div")
        .set("style", fmt::format("height:{:.0f}px", std::isfinite(value) ? 10 + 62 * share : 0));
  }
}

/// The least of 1, 2 and 5 times a power of ten that reaches `range` in five steps.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 5)));
  for (const double factor : {1, 2, 5}) {
    if (5 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

}  // namespace

void draw_figure(Element parent, const Figure& figure) {
  const Element frame = parent.add("figure");
  frame.add("figcaption", figure.title);
  const Element table = frame.add("div").styled("scroll").add("table").styled("figure");
  if (!figure.bars.empty()) draw_bars(table.add("tr"), figure);
  for (const Figure::Row& row : figure.rows) {
    const Element line = table.add("tr").styled(&row == figure.rows.data() ? "head" : "body");
    line.add("th", row.label);
    for (int64_t column = 0; column < std::ssize(row.cells); ++column)
      line.add("td", row.cells[column].text).styled(classes_of(figure, column, row.cells[column].mark));
  }
  if (!figure.legend.empty()) frame.add("p", figure.legend).styled("dim");
}

void draw_timeline(Element parent, const std::vector<CoveragePoint>& points,
                   const std::vector<double>& finding_seconds) {
  constexpr double left = 60;
  constexpr double right = 880;
  constexpr double top = 12;
  constexpr double bottom = 170;
  const double seconds = std::isfinite(points.back().seconds) ? std::max(points.back().seconds, 1e-3) : 1;
  const auto most = static_cast<double>(
      std::max<int64_t>(5, std::ranges::max(points, {}, &CoveragePoint::features).features));
  const double step = tick_step(most);
  const double ceiling = std::ceil(most / step) * step;
  const auto x = [&](double time) { return left + (right - left) * std::clamp(time / seconds, 0.0, 1.0); };
  const auto y = [&](double features) { return bottom - (bottom - top) * features / ceiling; };

  const std::string story = fmt::format("{} after {}", counted(points.back().features, "feature"),
                                        counted(points.back().cases, "case"));
  const Element svg =
      parent.add("svg").set("viewBox", "0 0 900 196").set("role", "img").set("aria-label", story);
  for (double level = 0; level <= ceiling; level += step) {
    svg.add("path").styled("grid").set("d", fmt::format("M{} {:.1f}H{}", left, y(level), right));
    svg.add("text", with_commas(std::llround(level)))
        .set("x", left - 8)
        .set("y", y(level) + 4)
        .styled("level");
  }
  const auto [unit, name] = seconds > 7200  ? std::pair{3600, "h"}
                            : seconds > 300 ? std::pair{60, "min"}
                                            : std::pair{1, "s"};
  for (double time = 0; time * unit <= seconds; time += tick_step(seconds / unit))
    svg.add("text", fmt::format("{:g} {}", time, name)).set("x", x(time * unit)).set("y", bottom + 20);

  std::string line = fmt::format("M{} {}", left, bottom);
  for (const CoveragePoint& point : points)
    line += fmt::format("L{:.1f} {:.1f}", x(point.seconds), y(static_cast<double>(point.features)));
  svg.add("path").styled("area").set("d", fmt::format("{}V{}Z", line, bottom));
  svg.add("path").styled("line").set("d", line);
  for (const double time : finding_seconds)
    svg.add("circle").set("cx", x(time)).set("cy", bottom).set("r", 4);
  parent
      .add("p", fmt::format("{}: situations that the oracle saw, ways of launching and branches.{}", story,
                            finding_seconds.empty() ? "" : " A dot is the first case of a finding."))
      .styled("dim");
}

}  // namespace warpsift
