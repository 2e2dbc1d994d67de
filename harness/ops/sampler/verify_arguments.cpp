#include "harness/ops/sampler/verify_arguments.hpp"

#include <cstring>
#include "harness/ops/sampler/arguments.hpp"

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
  const DType index = plainest(contract.index_dtypes, recipe.draft_tokens_dtype);
  per_draft("draft_tokens", index, &Draft::token);
  if (contract.passes("greedy", recipe.has_greedy())) per_request("greedy", DType::int32, &Request::greedy);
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
  if (contract.passes("draft_probs", recipe.has_draft_probs())) {
    add_probs(recipe, contract, call, "draft_probs", recipe.drafts, recipe.draft_placement,
              [](const Request& request, int64_t i) { return request.drafts[i].proposal(); });
  }
  add_lists(recipe, contract, call);
  add_stream(recipe.seed, recipe.offset, contract, call);
  const DType index = plainest(contract.index_dtypes, recipe.tokens_dtype);
  call.output("tokens", Layout::dense(index, {recipe.height, recipe.drafts + 1}));
  if (contract.takes("accepted")) call.output("accepted", Layout::dense(index, {recipe.height}));
}

}  // namespace warpsift::sampler
