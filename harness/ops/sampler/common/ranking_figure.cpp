#include "harness/ops/sampler/common/ranking_figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace warpsift::sampler {
namespace {

constexpr int64_t whole_row = 10;

/// The items to show, by rank. A long row is not sorted whole, since shrinking makes many of these.
std::map<int64_t, int> shown_items(const RankedRow& row) {
  const std::span<const float> values = row.values;
  const auto before = [&](int a, int b) {
    return values[a] > values[b] || (values[a] == values[b] && a < b);
  };
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);

  std::map<int64_t, int> shown;
  for (const int witness : row.witnesses)
    shown[std::ranges::count_if(order, [&](int item) { return before(item, witness); })] = witness;
  const auto show = [&](int64_t first, int64_t end) {
    end = std::min(end, std::ssize(order));
    std::nth_element(order.begin(), order.begin() + first, order.end(), before);
    std::partial_sort(order.begin() + first, order.begin() + end, order.end(), before);
    for (int64_t rank = first; rank < end; ++rank) shown[rank] = order[rank];
  };
  show(0, std::ssize(order) <= whole_row ? whole_row : 2);
  show(std::max<int64_t>(0, row.kept - 3), row.kept + 3);
  return shown;
}

}  // namespace

Figure ranking_figure(const RankedRow& row) {
  const std::map<int64_t, int> shown = shown_items(row);
  const float last_kept = row.values[shown.at(std::max<int64_t>(row.kept, 1) - 1)];
  const auto tied = std::ranges::count(row.values, last_kept);

  Figure figure{fmt::format("Row {}, sorted by {}", row.index, row.value),
                {{row.item}, {row.value}, {"expected"}, {"actual"}}};
  int64_t next = 0;
  const auto skip_to = [&](int64_t rank) {
    if (rank == next) return;
    for (Figure::Row& line : figure.rows) line.cells.push_back({"...", Mark::faint});
    figure.rows[0].cells.back().text = fmt::format("({} more)", rank - next);
    figure.bars.push_back(-INFINITY);
  };
  for (const auto& [rank, item] : shown) {
    skip_to(rank);
    next = rank + 1;
    if (rank == row.kept) figure.cut = std::ssize(figure.bars);
    const float value = row.values[item];
    const bool in_tie = tied > 1 && value == last_kept;
    figure.bars.push_back(value);
    figure.rows[0].cells.push_back({fmt::to_string(item), in_tie            ? Mark::special
                                                          : rank < row.kept ? Mark::strong
                                                                            : Mark::faint});
    figure.rows[1].cells.push_back({fmt::to_string(value), in_tie ? Mark::special : Mark::plain});
    figure.rows[2].cells.push_back(row.expected(item));
    figure.rows[3].cells.push_back(row.actual(item));
  }
  skip_to(std::ssize(row.values));

  if (figure.cut) figure.legend = "The dashed line is the cut. ";
  if (tied > 1) figure.legend += fmt::format("Amber: {} tie at {}.", tied, last_kept);
  return figure;
}

}  // namespace warpsift::sampler
