#include "harness/ops/kv/prefix/planner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/ops/kv/common/write_call.hpp"
#include "harness/run/claims.hpp"

namespace warpsift::kv {
namespace {

void add_list(Call& call, std::string_view name, std::span<const int64_t> list) {
  std::ranges::copy(list,
                    call.host_input(name, Layout::dense(DType::int64, {std::ssize(list)})).data<int64_t>());
}

void add_images(Call& call, std::span<const ImageRange> images) {
  int64_t* row =
      call.host_input("images", Layout::dense(DType::int64, {std::ssize(images), 3})).data<int64_t>();
  for (const ImageRange& image : images)
    row = std::ranges::copy(std::array{image.id, image.start, image.length}, row).out;
}

void add_output_list(Call& call, std::string_view name, int64_t room) {
  call.host_output(name, Layout::dense(DType::int64, {room}));
}

/// What the target wrote to an output: the elements before the first that is still poison.
std::vector<int64_t> list_in(const Call& call, std::string_view name) {
  constexpr int64_t unwritten = std::to_integer<int64_t>(poison) * 0x0101010101010101;
  const Tensor tensor = call.after(name);
  const int64_t* const first = tensor.data<int64_t>();
  return {first, std::find(first, first + tensor.size(0), unwritten)};
}

[[noreturn]] void malformed(std::string summary, std::string expected, std::string actual, const Call& call,
                            Condition holds, std::vector<Condition> given = {}) {
  Failure failure = rule_failure("malformed", std::move(summary), std::move(expected), std::move(actual));
  throw CaseEnded{Verdict::fail(claiming(std::move(failure), call, std::move(holds), std::move(given)))};
}

}  // namespace

Planner::Planner(Launcher& launcher, const Contract& contract, const PlannerSizes& sizes)
    : launcher_(launcher), contract_(contract), sizes_(sizes), pool_{sizes.blocks, sizes.block_size} {
  Call& call = new_call();
  call.integer("block_size", sizes.block_size);
  call.integer("blocks", sizes.blocks);
  call.integer("max_requests", sizes.max_requests);
  call.integer("max_length", sizes.max_length);
  call.integer("max_tokens", sizes.max_tokens);
  add_output_list(call, "dummy_block", 1);
  launcher_.launch("reset");

  for (const int64_t block : list_in(call, "dummy_block")) {
    if (!pool_.has_block(block)) {
      malformed(fmt::format("reset names dummy block {} in a pool of {}", block, pool_.blocks),
                fmt::format("a block below {}, or none", pool_.blocks), std::to_string(block), call,
                Elements{"dummy_block", {0}}.are_not(block));
    }
    pool_.dummy_block = block;
  }
}

Call& Planner::new_call() {
  ++calls_;
  call_ = &launcher_.new_call();
  return *call_;
}

void Planner::add(int64_t request, std::span<const int64_t> tokens, int64_t prompt_length,
                  const Identity& identity, int64_t lora_name) {
  Call& call = new_call();
  call.integer("request", request);
  add_list(call, "tokens", tokens);
  call.integer("prompt_length", prompt_length);
  for (const auto& [name, label] :
       {std::pair{"lora", identity.lora}, {"lora_name", lora_name}, {"salt", identity.salt}}) {
    if (contract_.passes(name, label != 0)) call.integer(name, label);
  }
  if (contract_.passes("images", !identity.images.empty())) add_images(call, identity.images);
  launcher_.launch("add");
}

Plan Planner::step(std::span<const int64_t> requests, std::span<const int64_t> budgets) {
  const int64_t table_rows = 2 * sizes_.max_requests + 8;
  const int64_t table_columns = (sizes_.max_length + sizes_.block_size - 1) / sizes_.block_size + 8;
  Call& call = new_call();
  add_list(call, "requests", requests);
  add_list(call, "budgets", budgets);
  for (const char* name : {"scheduled", "starts", "counts", "preempted"})
    add_output_list(call, name, table_rows);
  add_output_list(call, "token_slots", 2 * sizes_.max_tokens + 256);
  add_output_list(call, "block_table", table_rows * table_columns);
  add_output_list(call, "table_width", 1);
  launcher_.launch("step");

  const std::vector<int64_t> scheduled = list_in(call, "scheduled");
  const std::vector<int64_t> starts = list_in(call, "starts");
  const std::vector<int64_t> counts = list_in(call, "counts");
  if (starts.size() != scheduled.size() || counts.size() != scheduled.size()) {
    const std::string lengths = fmt::format("{}, {} and {}", scheduled.size(), starts.size(), counts.size());
    const bool starts_differ = starts.size() != scheduled.size();
    const int64_t end = std::min(std::ssize(scheduled), std::ssize(starts_differ ? starts : counts));
    const Elements leader{"scheduled", {end}};
    const Elements follower{starts_differ ? "starts" : "counts", {end}};
    const bool leader_ends = end == std::ssize(scheduled);
    malformed("scheduled, starts and counts have lengths " + lengths, "equal lengths", lengths, call,
              unwritten(call, leader_ends ? follower : leader),
              {unwritten(call, leader_ends ? leader : follower)});
  }
  Plan plan{.slots = list_in(call, "token_slots"),
            .table = list_in(call, "block_table"),
            .preempted = list_in(call, "preempted")};
  for (const int64_t width : list_in(call, "table_width")) plan.table_width = width;
  for (std::size_t i = 0; i < scheduled.size(); ++i)
    plan.rows.push_back({scheduled[i], starts[i], counts[i]});
  return plan;
}

std::optional<Failure> Planner::write(const Storage& storage, std::span<const int64_t> slots, int64_t real) {
  Call& call = new_call();
  add_write_data(storage, std::ssize(slots), real, Garbage::wild, contract_, call);
  add_indices("slots", DType::int64, slots, call);
  launcher_.launch("write");
  return check_cache(storage, pool_, slots.first(real), contract_, call).failure;
}

void Planner::finish(int64_t request) {
  new_call().integer("request", request);
  launcher_.launch("finish");
}

int64_t Planner::free_blocks() {
  Call& call = new_call();
  add_output_list(call, "free", 1);
  launcher_.launch("free_blocks");
  const std::vector<int64_t> count = list_in(call, "free");
  if (count.empty())
    malformed("free_blocks gives no number", "one number", "none", call,
              Elements{"free", {0}}.are_within(0, pool_.blocks));
  return count.front();
}

}  // namespace warpsift::kv
