#include "reference/kv/prefix/plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/detail.hpp"

namespace warpsift::kv {
namespace {

using fmt::format;
using std::to_string;

/// An entry of the list that a target gives under this name.
Elements entry(const char* list, int64_t index) { return {list, {index}}; }

std::optional<Failure> check_requests(const Plan& plan, std::span<const int64_t> lengths) {
  const auto live = [&](int64_t request) {
    return request >= 0 && request < std::ssize(lengths) && lengths[request] > 0;
  };
  for (const int64_t request : plan.preempted) {
    if (live(request)) continue;
    return with_claim(
        rule_failure("malformed", format("request {} is preempted, but it is not live", request),
                     "a live request", to_string(request)),
        {Elements{"preempted", {0}, std::ssize(plan.preempted)}.are_not(request)});
  }
  for (const Row& row : plan.rows) {
    const int64_t index = &row - plan.rows.data();
    if (!live(row.request)) {
      return with_claim(
          rule_failure("malformed", format("request {} is scheduled, but it is not live", row.request),
                       "a live request", to_string(row.request)),
          {entry("scheduled", index).are_not(row.request)});
    }
    if (const auto rows = std::ranges::count(plan.rows, row.request, &Row::request); rows > 1) {
      return with_claim(
          rule_failure("malformed", format("request {} has {} rows in one batch", row.request, rows), "1 row",
                       format("{} rows", rows)),
          {entry("scheduled", index).are_not(row.request)});
    }
    const int64_t length = lengths[row.request];
    if (row.start < 0 || row.start > length || row.count < 0 || row.count > length - row.start) {
      const std::string asked = format("{} tokens from position {}", row.count, row.start);
      return with_claim(
          rule_failure("malformed",
                       format("request {} has {} tokens, yet computes {}", row.request, length, asked),
                       format("positions below {}", length), asked),
          {entry("counts", index).are_not(row.count)});
    }
  }
  return std::nullopt;
}

std::optional<Failure> check_lengths(const Plan& plan) {
  int64_t tokens = 0;
  for (const Row& row : plan.rows) tokens += row.count;
  if (std::ssize(plan.slots) < tokens) {
    return with_claim(
        rule_failure("malformed", format("the batch has {} tokens but {} slots", tokens, plan.slots.size()),
                     format("at least {} slots", tokens), format("{} slots", plan.slots.size())),
        {entry("token_slots", std::ssize(plan.slots)).are_within(-1, INT32_MAX)});
  }
  if (plan.rows.empty() && plan.table.empty()) return std::nullopt;
  const int64_t entries = std::ssize(plan.table);
  if (plan.table_width < 1 || entries % plan.table_width != 0 ||
      entries / plan.table_width < std::ssize(plan.rows)) {
    const std::string wanted = format("{} or more rows of width {}", plan.rows.size(), plan.table_width);
    return with_claim(
        rule_failure("malformed", format("the block table's {} entries do not make {}", entries, wanted),
                     wanted, format("{} entries", entries)),
        {entry("table_width", 0).are_not(plan.table_width)});
  }
  return std::nullopt;
}

std::optional<Failure> check_used_blocks(const Plan& plan, const Pool& pool) {
  for (int64_t index = 0; index < std::ssize(plan.rows); ++index) {
    const Row& row = plan.rows[index];
    for (int64_t column = 0; column * pool.block_size < row.end(); ++column) {
      const int64_t block = column < plan.table_width ? plan.table_row(index)[column] : -1;
      if (pool.has_block(block) && block != pool.dummy_block) continue;
      const std::string found = column >= plan.table_width ? "no such column"
                                : pool.has_block(block)    ? "the dummy block"
                                                           : format("block {}", block);
      return with_claim(
          rule_failure(
              "table_entry",
              format("request {} reads position {} through column {} of its block table, and finds {}",
                     row.request, column * pool.block_size, column, found),
              format("a real block below {}", pool.blocks), found),
          {column < plan.table_width ? entry("block_table", index * plan.table_width + column).are_not(block)
                                     : entry("table_width", 0).are_not(plan.table_width)});
    }
  }
  return std::nullopt;
}

std::optional<Failure> check_table_padding(const Plan& plan, const Pool& pool) {
  const auto stray = std::ranges::find_if(plan.table, [&](int64_t block) { return !pool.has_block(block); });
  if (stray == plan.table.end()) return std::nullopt;
  const int64_t row = (stray - plan.table.begin()) / plan.table_width;
  const int64_t column = (stray - plan.table.begin()) % plan.table_width;
  const bool padding_row = row >= std::ssize(plan.rows);
  const std::string place = padding_row
                                ? format("padding row {}", row)
                                : format("unused column {} of request {}", column, plan.rows[row].request);
  return with_claim(
      rule_failure(padding_row ? "table_padding_row" : "table_tail",
                   format("{} in the block table holds {}, which a captured kernel may load as a block id",
                          place, *stray),
                   format("a block below {}", pool.blocks), to_string(*stray)),
      {entry("block_table", stray - plan.table.begin()).are_not(*stray)});
}

std::optional<Failure> check_slots(const Plan& plan, const Pool& pool) {
  const auto discarded = [&](int64_t slot) { return slot == -1 || (slot >= 0 && !pool.keeps(slot)); };
  int64_t token = 0;
  for (int64_t index = 0; index < std::ssize(plan.rows); ++index) {
    const Row& row = plan.rows[index];
    for (int64_t position = row.start; position < row.end(); ++position) {
      const int64_t slot = plan.slots[token++];
      const int64_t read_from =
          plan.table_row(index)[position / pool.block_size] * pool.block_size + position % pool.block_size;
      if (slot == read_from || discarded(slot)) continue;
      const int64_t block_read = read_from / pool.block_size;
      return with_claim(
          rule_failure(
              "slot",
              format("request {} writes position {} to slot {}, but its block table reads it from slot {}",
                     row.request, position, slot, read_from),
              format("slot {}", read_from), format("slot {}", slot)),
          {entry("token_slots", token - 1).are_not(slot),
           {entry("block_table", index * plan.table_width + position / pool.block_size).are(block_read)}});
    }
  }
  for (; token < std::ssize(plan.slots); ++token) {
    if (discarded(plan.slots[token])) continue;
    return with_claim(
        rule_failure("padding_slot",
                     format("token {} is padding, yet goes to slot {}", token, plan.slots[token]),
                     "-1 or the dummy block", format("slot {}", plan.slots[token])),
        {entry("token_slots", token).are_not(plan.slots[token])});
  }
  return std::nullopt;
}

}  // namespace

Failure rule_failure(std::string rule, std::string summary, std::string expected, std::string actual) {
  return {Check::oracle, std::move(rule), std::move(summary), std::move(expected), std::move(actual)};
}

std::optional<Failure> check_plan(const Plan& plan, const Pool& pool, std::span<const int64_t> lengths,
                                  TablePadding table_padding) {
  if (auto failure = check_requests(plan, lengths)) return failure;
  if (auto failure = check_lengths(plan)) return failure;
  if (auto failure = check_used_blocks(plan, pool)) return failure;
  if (auto failure = check_slots(plan, pool)) return failure;
  return table_padding == TablePadding::in_range ? check_table_padding(plan, pool) : std::nullopt;
}

}  // namespace warpsift::kv
