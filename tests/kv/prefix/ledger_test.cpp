#include "reference/kv/prefix/ledger.hpp"

#include <map>
#include <set>

#include "generators/noise.hpp"
#include "kernels/kv/prefix/block_manager.hpp"
#include "tests/catch.hpp"

namespace warpsift::kv {
namespace {

using List = std::vector<int64_t>;

constexpr Pool pool{.blocks = 6, .block_size = 2, .dummy_block = 5};
constexpr int64_t dummy_slot = 10;

Plan one_row(Row row, const List& blocks, const List& slots) {
  return {{row}, slots, blocks, std::ssize(blocks)};
}

std::string rule_in(const std::optional<Failure>& failure) { return failure ? failure->rule : "passed"; }

TEST_CASE("The ledger judges what follows a request that has cached two blocks") {
  Ledger ledger(pool, {{1, 2, 3, 4, 5}, {1, 2, 3, 4, 6}, {9, 2, 3, 4, 5}}, TablePadding::in_range);
  for (const int64_t request : {0, 1, 2}) ledger.add(request);
  REQUIRE(!ledger.apply(one_row({0, 0, 4}, {0, 1}, {0, 1, 2, 3})));
  const auto after = [&](std::initializer_list<Plan> plans) {
    Ledger copy = ledger;
    std::optional<Failure> failure;
    for (const Plan& plan : plans) failure = failure ? failure : copy.apply(plan);
    return rule_in(failure);
  };

  SECTION("hits need the whole prefix") {
    CHECK(after({one_row({1, 4, 1}, {0, 1, 2}, {4})}) == "passed");
    CHECK(after({one_row({2, 2, 1}, {0, 2}, {4})}) == "read_back");
    CHECK(after({one_row({2, 0, 3}, {2, 1}, {4, 5, -1})}) == "read_back");
    CHECK(after({one_row({1, 2, 1}, {3, 2}, {4})}) == "read_back");
    CHECK(after({one_row({1, 0, 1}, {2}, {dummy_slot})}) == "read_back");
  }
  SECTION("a shared block is not written, even with the same tokens") {
    CHECK(after({one_row({1, 3, 1}, {0, 1}, {dummy_slot})}) == "passed");
    CHECK(after({one_row({1, 3, 1}, {0, 1}, {3})}) == "matched_block_rewritten");
    CHECK(after({one_row({1, 2, 1}, {0, 1}, {-1}), one_row({1, 3, 1}, {0, 1}, {3})}) ==
          "inherited_block_rewritten");
    CHECK(after({one_row({2, 0, 1}, {1}, {2})}) == "live_block_reused");
  }
  SECTION("a block may be written once its readers are gone") {
    Plan preempting = one_row({2, 0, 1}, {1}, {2});
    preempting.preempted = {0};
    CHECK(after({preempting}) == "passed");
    CHECK(after({one_row({0, 3, 1}, {0, 1}, {3})}) == "passed");
    ledger.finish(0);
    CHECK(after({one_row({1, 3, 1}, {0, 1}, {3})}) == "passed");
    CHECK(after({one_row({2, 0, 1}, {0}, {0}), one_row({1, 2, 1}, {0, 1}, {2})}) == "read_back");
  }
  SECTION("a batch is written before it is read") {
    CHECK(after({{{{1, 2, 1}, {0, 0, 2}}, {6, 4, 5}, {2, 3, 2, 5}, 2}}) == "passed");
    CHECK(after({{{{1, 0, 1}, {2, 0, 1}}, {4, 4}, {2, 2}, 1}}) == "write_collision");
  }
  SECTION("slots and tables agree, and padding is harmless") {
    CHECK(after({{}}) == "passed");
    CHECK(after({one_row({1, 0, 1}, {2}, {5})}) == "slot");
    CHECK(after({one_row({1, 0, 1}, {2}, {4, 0})}) == "padding_slot");
    CHECK(after({one_row({1, 0, 1}, {5}, {dummy_slot})}) == "table_entry");
    CHECK(after({one_row({1, 0, 3}, {2}, {4, 5, 6})}) == "table_entry");
    CHECK(after({one_row({1, 0, 1}, {2, -1}, {4})}) == "table_tail");
    CHECK(after({{{{1, 0, 1}}, {4}, {2, -1}, 1}}) == "table_padding_row");
    CHECK(!check_plan(one_row({0, 0, 1}, {2, -1}, {4}), pool, List{1}, TablePadding::unspecified));
  }
  SECTION("a plan that makes no sense is malformed") {
    CHECK(after({one_row({3, 0, 1}, {2}, {4})}) == "malformed");
    CHECK(after({one_row({1, 1, INT64_MAX}, {2}, {4})}) == "malformed");
    CHECK(after({one_row({1, 0, 2}, {2}, {4})}) == "malformed");
    CHECK(after({{{{1, 0, 1}}, {4}, {2}, 0}}) == "malformed");
    CHECK(after({{{{1, 0, 1}, {1, 1, 1}}, {4, 5}, {2, 2}, 1}}) == "malformed");
    CHECK(after({{.preempted = {-1}}}) == "malformed");
  }
}

TEST_CASE("A request may move onto equal blocks between its steps, and its next table must show that") {
  Ledger ledger(pool, {{1, 2, 3}, {1, 2, 3}, {9, 9, 9}}, TablePadding::in_range);
  for (const int64_t request : {0, 1, 2}) ledger.add(request);
  REQUIRE(!ledger.apply(one_row({0, 0, 2}, {0}, {0, 1})));
  REQUIRE(!ledger.apply(one_row({1, 0, 2}, {1}, {2, 3})));
  REQUIRE(!ledger.apply(one_row({2, 0, 2}, {1}, {2, 3})));
  REQUIRE(ledger.has_pending_overwrite(1));

  SECTION("it has moved") {
    CHECK(rule_in(ledger.apply(one_row({1, 2, 1}, {0, 2}, {4}))) == "passed");
    CHECK(!ledger.has_pending_overwrite(1));
  }
  SECTION("it has not moved") {
    CHECK(rule_in(ledger.apply(one_row({1, 2, 1}, {1, 2}, {4}))) == "live_block_reused");
  }
  SECTION("it has moved onto a block that holds other KV") {
    CHECK(rule_in(ledger.apply(one_row({1, 2, 1}, {3, 2}, {4}))) == "read_back");
  }
  SECTION("the last copy is overwritten") {
    CHECK(rule_in(ledger.apply(one_row({2, 2, 1}, {1, 0}, {0}))) == "live_block_reused");
  }
}

/// The definition, played out: each slot stores the whole prefix that it stands for, and who wrote it.
struct BruteForce {
  std::vector<List> texts;
  std::map<int64_t, List> prefix_in;
  std::map<int64_t, List> slots_of;               // By request, one a position.
  std::map<int64_t, std::set<int64_t>> to_leave;  // By request, the positions whose slot was overwritten.

  bool allows(const Plan& plan) {
    const std::map<int64_t, List> earlier = slots_of;
    std::map<int64_t, int64_t> writer_of;
    auto slot = plan.slots.begin();
    for (int64_t index = 0; index < std::ssize(plan.rows); ++index) {
      const Row& row = plan.rows[index];
      const List& text = texts[row.request];
      slots_of[row.request].clear();
      for (int64_t at = 0; at < row.end(); ++at) {
        slots_of[row.request].push_back(plan.table_row(index)[at / 2] * 2 + at % 2);
        if (at < row.start || *slot++ == -1) continue;
        if (!writer_of.emplace(slot[-1], row.request).second) return false;
        prefix_in[slot[-1]] = {text.begin(), text.begin() + at + 1};
      }
    }
    for (const auto& [request, slots] : slots_of) {
      const List before = earlier.contains(request) ? earlier.at(request) : List{};
      const bool scheduled = std::ranges::count(plan.rows, request, &Row::request) > 0;
      for (int64_t at = 0; at < std::ssize(slots); ++at) {
        const List prefix(texts[request].begin(), texts[request].begin() + at + 1);
        const bool written = writer_of.contains(slots[at]);
        if (!scheduled) {
          const auto is_copy = [&](const auto& held) {
            return held.first != slots[at] && held.second == prefix;
          };
          if (written && to_leave[request].insert(at).second && std::ranges::none_of(prefix_in, is_copy))
            return false;
          continue;
        }
        if (prefix_in[slots[at]] != prefix) return false;
        const bool stays = at < std::ssize(before) && before[at] == slots[at];
        if (stays && (written ? writer_of[slots[at]] != request : to_leave[request].contains(at)))
          return false;
      }
      if (scheduled) to_leave.erase(request);
    }
    return true;
  }
};

/// A well-formed plan that mostly keeps each request's blocks and goes on from where it was.
Plan random_plan(Choices& choices, const Ledger& ledger, std::vector<List>& tables) {
  Plan plan{.table_width = 2};
  for (int64_t request = 0; request < 3; ++request) {
    if (!choices.one_in(3)) continue;
    List& table = tables[request];
    if (choices.one_in(8)) table[choices.below(2)] = choices.between(0, 4);
    const int64_t start =
        choices.one_in(5) ? choices.between(0, 3) : std::min<int64_t>(3, ledger.cached(request));
    plan.rows.push_back({request, start, choices.between(1, 4 - start)});
    plan.table.insert(plan.table.end(), table.begin(), table.end());
    const bool stores = !choices.one_in(4);
    for (int64_t at = start; at < plan.rows.back().end(); ++at)
      plan.slots.push_back(stores ? table[at / 2] * 2 + at % 2 : -1);
  }
  return plan;
}

TEST_CASE("The ledger agrees with a brute-force definition on random plans") {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 5000; ++seed) {
    SeededChoices choices(seed);
    std::vector<List> texts(3, List(4));
    std::vector<List> tables(3, List{0, 1});
    for (List& text : texts) std::ranges::generate(text, [&] { return choices.one_in(8); });
    for (List& table : tables) {
      for (int64_t& block : table) block = choices.one_in(2) ? choices.between(0, 4) : block;
    }
    Ledger ledger(pool, texts, TablePadding::in_range);
    for (const int64_t request : {0, 1, 2}) ledger.add(request);
    BruteForce definition{texts};
    for (int step = 0; step < 12; ++step) {
      const Plan plan = random_plan(choices, ledger, tables);
      const std::optional<Failure> failure = ledger.apply(plan);
      if (definition.allows(plan) == failure.has_value()) FAIL("seed " << seed << ": " << rule_in(failure));
      seen.insert(rule_in(failure));
      if (failure) break;
    }
  }
  CHECK(seen == std::set<std::string>{"passed", "read_back", "write_collision", "live_block_reused",
                                      "matched_block_rewritten", "inherited_block_rewritten"});
}

using kernels::kv::Batch;
using kernels::kv::BlockManager;

Batch run(BlockManager& manager, int64_t request, int64_t budget = 100) {
  return manager.plan(std::array{kernels::kv::ChunkRequest{request, budget}});
}

TEST_CASE("The block manager skips hits, and keeps recomputed tokens out of shared blocks") {
  BlockManager manager(5, 4, 12);
  const List prompt{1, 2, 3, 4, 5, 6, 7, 8, 9};
  manager.add(0, prompt);
  manager.add(1, prompt);
  CHECK(run(manager, 0).table == List{0, 1, 2});
  const Batch matching = run(manager, 1, 5);
  CHECK(matching.starts == List{4});
  CHECK(matching.slots == List{16});
  CHECK(matching.table == List{0, 1, 4});
  CHECK(run(manager, 1, 1).slots == List{17});
  CHECK(run(manager, 1).slots == List{12});
  CHECK(manager.free_blocks() == 0);
}

TEST_CASE("The block manager evicts the least recently used block, and a prefix after its continuation") {
  BlockManager manager(5, 1, 4);
  int64_t next = 0;
  const auto blocks_of = [&](const List& prompt) {
    manager.add(next, prompt);
    List table = run(manager, next).table;
    manager.finish(next++);
    table.resize(prompt.size());
    return table;
  };
  CHECK(blocks_of({1, 2}) == List{0, 1});
  CHECK(blocks_of({3, 4}) == List{2, 3});
  CHECK(blocks_of({1, 2}) == List{0, 1});
  CHECK(blocks_of({5}) == List{3});
  CHECK(blocks_of({3, 6}) == List{2, 1});
}

TEST_CASE("Short of blocks, the block manager defers a new request and preempts for a running one") {
  BlockManager manager(3, 1, 4);
  for (const int64_t request : {0, 1, 2}) manager.add(request, List{request, 7});
  run(manager, 0, 1);
  run(manager, 1, 1);
  CHECK(run(manager, 2, 1).requests.empty());
  CHECK(run(manager, 1, 1).requests.empty());
  CHECK(run(manager, 0, 1).preempted == List{1});
  CHECK(manager.computed(1) == 0);
  CHECK_THROWS_AS(manager.add(0, List{1}), std::invalid_argument);
  CHECK_THROWS_AS(manager.append(0, List{1, 2, 3}), std::invalid_argument);
  CHECK_THROWS_AS(run(manager, 9), std::invalid_argument);
}

}  // namespace
}  // namespace warpsift::kv
