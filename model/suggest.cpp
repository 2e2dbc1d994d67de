#include "model/suggest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace warpsift {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  if (known.empty()) return "there are none here";
  const auto distance = [&](std::string_view other) { return edit_distance(word.substr(0, 64), other); };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (distance(nearest) <= std::max<std::size_t>(1, word.size() / 4)) {
    return fmt::format("did you mean \"{}\"?", nearest);
  }
  return fmt::format("expected one of: {}", fmt::join(known, ", "));
}

}  // namespace warpsift
