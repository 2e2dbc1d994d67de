// A planner's answer to one step, and the rules that it must meet whatever the cache holds. A planner is the
// part of an engine that gives requests their blocks.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/names.hpp"
#include "model/verdict.hpp"
#include "reference/kv/common/pool.hpp"

namespace warpsift::kv {

/// What the unused columns and the padding rows of a block table hold.
BOOST_DEFINE_ENUM_CLASS(TablePadding, in_range, unspecified);

/// One request's share of a batch: it computes positions `start` to `end() - 1`, and reads all before
/// `end()`.
struct Row {
  int64_t request = 0;
  int64_t start = 0;
  int64_t count = 0;

  int64_t end() const { return start + count; }
};

/// One forward pass. It comes from the target, so every number may be garbage.
struct Plan {
  std::vector<Row> rows;
  std::vector<int64_t> slots;  ///< The slots of the rows' tokens in order, then those of padding tokens.
  std::vector<int64_t> table;  ///< Row-major: the rows' blocks, then padding rows.
  int64_t table_width = 0;
  std::vector<int64_t> preempted;

  std::span<const int64_t> table_row(int64_t row) const {
    return std::span(table).subspan(row * table_width, table_width);
  }
};

/// The first rule that a plan breaks whatever the cache holds. A plan that passes is safe to index.
/// The failure's claim names one wrong entry of an output, and assumes that the plan's rows are as they were.
///
/// `lengths` has the number of tokens of each request, or 0 for one that is not live.
std::optional<Failure> check_plan(const Plan& plan, const Pool& pool, std::span<const int64_t> lengths,
                                  TablePadding table_padding);

/// A failure of the `oracle` check under this rule.
Failure rule_failure(std::string rule, std::string summary, std::string expected, std::string actual);

}  // namespace warpsift::kv
