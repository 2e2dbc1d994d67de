// A planner may choose its blocks freely. So the claim of a failure is conditional: it lists, as given, the
// planner's choices that led to the failure.
#include "harness/ops/kv/prefix/explain.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/run/claims.hpp"

namespace warpsift::kv {
namespace {

constexpr int64_t most_columns = 12;
constexpr std::size_t most_requests = 8;

class Explanation {
 public:
  Explanation(const Call& call, const Pool& pool, std::span<const PlannedStep> steps)
      : call_(call), pool_(pool), steps_(steps), last_(steps.back()) {}

  /// Completes a claim of `check_plan`, whose entry is wrong only in a batch with these rows.
  Claim of_plan(Claim claim) {
    given_ = std::move(claim.given);
    for (int64_t row = 0; row < std::ssize(last_.plan.rows); ++row) give_row(last_, row);
    given_.push_back(unwritten(call_, {"scheduled", {std::ssize(last_.plan.rows)}}));
    if (!last_.plan.table.empty()) give(last_, "table_width", 0, last_.plan.table_width);
    std::erase_if(given_, [&](const Condition& each) {
      return (each.tensor == claim.holds.tensor && each.index == claim.holds.index) ||
             each.index[0] >= call_.after(each.tensor).size(0);
    });
    return {std::move(claim.holds), std::move(given_)};
  }

  Claim of_conflict(const Ledger::Conflict& conflict) {
    const auto slot = static_cast<double>(conflict.slot);
    if (conflict.kind == Ledger::Conflict::Kind::collision) return {all_slots().count(slot, 0, 1)};

    if (conflict.kind == Ledger::Conflict::Kind::overwrite) {
      // The reader has the slot in its table before this step, and keeps it.
      for (auto step = steps_.rbegin() + 1; step != steps_.rend() && !give_reading(*step, conflict);) ++step;
      give_reading(last_, conflict);
      given_.push_back(Elements{"preempted", {0}, call_.after("preempted").size(0)}.are_not(
          static_cast<double>(conflict.reader)));
      return {all_slots().are_not(slot), std::move(given_)};
    }

    // Nothing has stored the right KV in the slot since it got what it holds.
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      const auto token = std::ranges::find(step->plan.slots, conflict.slot);
      if (token == step->plan.slots.end()) {
        given_.push_back(during(*step, all_slots().are_not(slot)));
        continue;
      }
      for (int64_t row = 0; row < std::ssize(step->plan.rows); ++row) give_row(*step, row);
      give(*step, "token_slots", token - step->plan.slots.begin(), conflict.slot);
      break;
    }
    give_reading(last_, conflict);
    Condition reads_elsewhere = given_.back();
    given_.pop_back();
    reads_elsewhere.negated = true;
    return {std::move(reads_elsewhere), std::move(given_)};
  }

 private:
  /// All of `token_slots`, which has the same length in every step.
  Elements all_slots() const { return {"token_slots", {0}, call_.after("token_slots").size(0)}; }

  Condition during(const PlannedStep& step, Condition condition) const {
    condition.calls_back = last_.call - step.call;
    return condition;
  }

  void give(const PlannedStep& step, const char* list, int64_t index, int64_t value) {
    given_.push_back(during(step, Elements{list, {index}}.are(static_cast<double>(value))));
  }

  void give_row(const PlannedStep& step, int64_t index) {
    const Row& row = step.plan.rows[index];
    give(step, "scheduled", index, row.request);
    give(step, "starts", index, row.start);
    give(step, "counts", index, row.count);
  }

  /// Adds the reader's row of a step to the given conditions, with its block last. Returns false if the step
  /// has no such row.
  bool give_reading(const PlannedStep& step, const Ledger::Conflict& conflict) {
    const Plan& plan = step.plan;
    const int64_t row = std::ranges::find(plan.rows, conflict.reader, &Row::request) - plan.rows.begin();
    if (row == std::ssize(plan.rows)) return false;
    give_row(step, row);
    give(step, "table_width", 0, plan.table_width);
    give(step, "block_table", row * plan.table_width + conflict.position / pool_.block_size,
         conflict.slot / pool_.block_size);
    return true;
  }

  const Call& call_;
  const Pool& pool_;
  std::span<const PlannedStep> steps_;
  const PlannedStep& last_;
  std::vector<Condition> given_;
};

/// The slot that each request reads a position from, and the one that this step writes it to.
Figure block_table_figure(const Pool& pool, const Ledger& ledger, const Plan& plan,
                          const Ledger::Conflict& conflict) {
  std::vector<int64_t> requests{conflict.reader};
  for (const Row& row : plan.rows) requests.push_back(row.request);
  for (int64_t request = 0; request < ledger.requests(); ++request) requests.push_back(request);
  std::vector<int64_t> shown;
  int64_t longest = 0;
  for (const int64_t request : requests) {
    if (ledger.cached(request) == 0 || contains(shown, request) || shown.size() == most_requests) continue;
    shown.push_back(request);
    longest = std::max(longest, ledger.cached(request));
  }
  std::ranges::sort(shown);
  const auto [first, end] = window_around(conflict.position, most_columns, longest);

  const auto place = [&](int64_t slot) {
    return fmt::format("{}:{}", slot / pool.block_size, slot % pool.block_size);
  };
  Figure figure{"The block tables, as block:offset", {{"position"}}};
  for (int64_t position = first; position < end; ++position)
    figure.rows[0].cells.push_back({fmt::to_string(position)});
  for (const int64_t request : shown) {
    Figure::Row& reads = figure.rows.emplace_back(fmt::format("request {} reads", request));
    for (int64_t position = first; position < end; ++position) {
      const std::optional<int64_t> slot = ledger.slot_read(request, position);
      const bool shared = std::ranges::count(shown, slot, [&](int64_t other) {
                            return ledger.slot_read(other, position);
                          }) > 1;
      const bool wrong = conflict.kind == Ledger::Conflict::Kind::misread && request == conflict.reader &&
                         position == conflict.position;
      reads.cells.push_back(slot ? Figure::Cell{place(*slot), wrong    ? Mark::wrong
                                                              : shared ? Mark::special
                                                                       : Mark::strong}
                                 : Figure::Cell{});
    }
  }
  int64_t token = 0;
  for (const Row& row : plan.rows) {
    Figure::Row writes{fmt::format("request {} writes", row.request), std::vector<Figure::Cell>(end - first)};
    for (int64_t position = row.start; position < row.end(); ++position) {
      const int64_t slot = plan.slots[token++];
      if (position < first || position >= end) continue;
      writes.cells[position - first] =
          pool.keeps(slot) ? Figure::Cell{place(slot), slot == conflict.slot ? Mark::wrong : Mark::plain}
                           : Figure::Cell{"none", Mark::faint};
    }
    if (contains(shown, row.request)) figure.rows.push_back(std::move(writes));
  }
  figure.legend = "Amber: a slot that requests share. The writes are this step's.";
  return figure;
}

}  // namespace

Failure explained(Failure failure, const Call& call, const Pool& pool, const Ledger& ledger,
                  std::span<const PlannedStep> steps) {
  const std::optional<Ledger::Conflict>& conflict = ledger.conflict();
  const std::optional<Claim> blamed = detail_of(failure).claim;
  if (!conflict && !blamed) return failure;
  Explanation explanation(call, pool, steps);
  Claim claim = conflict ? explanation.of_conflict(*conflict) : explanation.of_plan(*blamed);
  failure.detail = nullptr;
  failure = claiming(std::move(failure), call, std::move(claim.holds), std::move(claim.given));
  if (!conflict) return failure;
  return with_figure(std::move(failure), block_table_figure(pool, ledger, steps.back().plan, *conflict));
}

}  // namespace warpsift::kv
