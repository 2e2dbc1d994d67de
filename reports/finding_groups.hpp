// The findings as a person reads them: one bug on several entry points is one item.
#pragma once

#include <vector>

#include "model/report.hpp"

namespace warpsift {

/// A finding, and those of other entry points that show the same bug.
struct Item {
  const Finding* finding;
  std::vector<const Finding*> others;

  /// The failing cases of them all.
  int64_t count() const;
};

/// The findings, and then the former ones. Those that need attention come first.
std::vector<const Finding*> all_findings(const Report& report);

/// A list of findings in its order, with each that repeats an earlier one moved into that one's item.
std::vector<Item> items_of(const std::vector<Finding>& findings);

/// The items of the findings, and then those of the former ones.
std::vector<Item> all_items(const Report& report);

}  // namespace warpsift
