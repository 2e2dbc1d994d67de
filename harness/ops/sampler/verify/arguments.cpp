#include "harness/ops/sampler/verify/arguments.hpp"

#include <cstring>
#include "harness/ops/sampler/common/arguments.hpp"

namespace warpsift::sampler {
namespace {

/// `row_of(request, position)` gives each distribution.
template <class RowOf>
void add_probs(const Speculation& recipe, const Contract& contract, Call& call, std::string_view name,
               int64_t positions, const Placement& placement, RowOf row_of) {
  const int64_t stride = recipe.vocab + placement.row_gap;
  const Layout layout{recipe.dtype,
                      {recipe.height, positions, recipe.vocab},
                      {positions * stride, stride, 1},
                      placement.offset};
  const Tensor probs = call.main_input(name, layout, contract);
  const int64_t entries = std::ssize(recipe.requests);
  Recipe frame = recipe.frame();
  std::vector<float> values(recipe.vocab);
  for (int64_t row = 0; row < recipe.height; ++row) {
    for (int64_t position = 0; position < positions; ++position) {
      if (row >= entries) {
        std::memcpy(probs.address({row, position}), probs.address({row % entries, position}),
                    recipe.vocab * size_of(recipe.dtype));
        continue;
      }
      frame.rows = {row_of(recipe.requests[row], position)};
      expand_row(frame, 0, values);
      probs.write({row, position}, values);
    }
  }
}

/// `request_ids`, and the arguments that are listed by their slots.
void add_requests(const Speculation& recipe, const Contract& contract, Call& call) {
  const Slots slots = recipe.request_ids.slots(recipe.height);
  if (passes_request_ids(recipe.request_ids, recipe.real_rows.has_value(), contract))
    add_request_ids(slots, recipe.request_ids.dtype, recipe.real_row_count(), contract, call);
  const auto per_slot = [&](std::string_view name, DType dtype, auto value_of) {
    const Tensor list = call.input(name, Layout::dense(dtype, {std::ssize(slots.first_row)}));
    for (int64_t slot = 0; slot < list.size(0); ++slot) list.set_integer({slot}, value_of(slot));
  };
  if (contract.passes("greedy", recipe.has_greedy())) {
    // An unused slot holds the opposite flag of the row with the same number. That exposes a kernel that
    // indexes by row and skips `request_ids`.
    per_slot("greedy", DType::int32, [&](int64_t slot) -> int64_t {
      if (const auto row = slots.first_row[slot]) return recipe.request_at(*row).greedy ? 1 : 0;
      return slot < recipe.height && recipe.request_at(slot).greedy ? 0 : 1;
    });
  }
  if (contract.takes("seeds")) {
    per_slot("seeds", DType::int64, [&](int64_t slot) {
      const std::optional<int64_t> row = slots.first_row[slot];
      const std::optional<int64_t> own = row ? recipe.request_at(*row).request_seed : std::nullopt;
      return own.value_or(seed_of_slot(recipe.seed, slots, slot));
    });
  }
  if (contract.takes("positions")) {
    const Tensor positions = call.input("positions", Layout::dense(DType::int64, {recipe.height}));
    for (int64_t row = 0; row < recipe.height; ++row)
      positions.set_integer({row}, position_of(recipe.offset, row * (recipe.drafts + 1)));
  }
}

/// The arguments that hold a number for each request or each draft.
void add_lists(const Speculation& recipe, const Contract& contract, Call& call) {
  const auto per_request = [&](std::string_view name, DType dtype, auto member) {
    const Tensor list = call.input(name, Layout::dense(dtype, {recipe.height}));
    for (int64_t row = 0; row < recipe.height; ++row)
      list.set_number({row}, static_cast<double>(recipe.request_at(row).*member));
  };
  const auto per_draft = [&](std::string_view name, DType dtype, auto member) {
    const Tensor list = call.input(name, Layout::dense(dtype, {recipe.height, recipe.drafts}));
    for (int64_t row = 0; row < recipe.height; ++row) {
      for (int64_t i = 0; i < recipe.drafts; ++i)
        list.set_number({row, i}, static_cast<double>(recipe.request_at(row).drafts[i].*member));
    }
  };
  const DType index = preferred_dtype(contract.index_dtypes, recipe.draft_tokens_dtype);
  if (!draws_own_drafts(recipe, contract)) per_draft("draft_tokens", index, &Draft::token);
  add_requests(recipe, contract, call);
  if (contract.passes("bonus_tokens", recipe.bonus_tokens))
    per_request("bonus_tokens", index, &Request::bonus_token);
  if (contract.passes("accept_uniforms", recipe.uniforms))
    per_draft("accept_uniforms", DType::float32, &Draft::uniform);
  if (contract.passes("draw_uniforms", recipe.uniforms))
    per_request("draw_uniforms", DType::float32, &Request::uniform);
}

}  // namespace

void expand_speculation(const Speculation& recipe, const Contract& contract, Call& call) {
  add_probs(recipe, contract, call, "target_probs", recipe.drafts + 1, recipe.target_placement,
            [&](const Request& request, int64_t i) {
              return i < recipe.drafts ? request.drafts[i].target : request.bonus;
            });
  const bool own_drafts = draws_own_drafts(recipe, contract);
  if (own_drafts || contract.passes("draft_probs", recipe.has_draft_probs())) {
    add_probs(recipe, contract, call, "draft_probs", recipe.drafts, recipe.draft_placement,
              [](const Request& request, int64_t i) { return request.drafts[i].proposal(); });
  }
  add_lists(recipe, contract, call);
  add_stream(recipe.seed, recipe.offset, contract, call);
  const DType index = preferred_dtype(contract.index_dtypes, recipe.tokens_dtype);
  const Rows promised = recipe.real_rows ? Rows{*recipe.real_rows, *recipe.real_rows} : Rows{};
  call.output("tokens", Layout::dense(index, {recipe.height, recipe.drafts + 1}), promised);
  if (contract.takes("accepted")) call.output("accepted", Layout::dense(index, {recipe.height}), promised);
  if (own_drafts) call.output("own_drafts", Layout::dense(index, {recipe.height, recipe.drafts}), promised);
}

}  // namespace warpsift::sampler
