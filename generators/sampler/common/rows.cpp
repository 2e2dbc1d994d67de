#include "generators/sampler/common/rows.hpp"

#include "generators/sampler/common/draw.hpp"

namespace warpsift::sampler {
namespace {

bool takes_empty_batch(const Contract& contract) {
  return contract.rule<Permission>("empty_batch") == Permission::allowed;
}

}  // namespace

Contract row_contract(const Contract& contract, Input input) {
  Contract rows{.arguments = {std::string(name_of(input))},
                .dtypes = contract.dtypes,
                .limits = {{"vocab", contract.limit("vocab")}},
                .recompiles_on = contract.recompiles_on};
  rows.rules = {{"non_finite", contract.rule_text("non_finite")},
                {"logit_range", "full"},
                {"probs_sum", "one"},
                {"empty_batch", "allowed"},
                {"padding_requests", "never"},
                {"top_k_off", "vocab"},
                {"top_k_range", "any"},
                {"top_p_off", "one"},
                {"zero_top_p", "never"},
                {"zero_temperature", "never"},
                {"top_k_with_top_p", "never"}};
  return rows;
}

void check_plain_row(const Field& field, std::string_view key, const Row& row, int64_t vocab, Input input) {
  const std::vector<float>& exact = row.packed ? row.packed->values() : row.values;
  field.check(exact.empty() || std::ssize(exact) == vocab, key, "must hold vocab values");
  for (const Patch& patch : row.patches) {
    field.check(patch.last() < vocab, key, "has patches that must end inside the vocabulary");
  }
  field.check(row.settings == Settings{}, key, "takes no temperature, top_k, top_p or min_p");
  field.check(!row.total || input == Input::probs, key, "takes no total");
}

DType draw_value_dtype(Choices& choices, const Contract& contract) {
  return choices.one_in(2) ? choices.pick(contract.dtypes) : plainest_dtype(contract.dtypes);
}

DType draw_integer_dtype(Choices& choices, const Contract& contract) {
  return contract.index_dtypes.size() > 1 ? choices.pick(contract.index_dtypes) : DType::int32;
}

Placement draw_input_placement(Choices& choices, const Contract& contract, int64_t vocab) {
  return draw_placement(choices, vocab, contains(contract.layouts, "row_stride"),
                        contains(contract.layouts, "offset"));
}

int64_t draw_batch_height(Choices& choices, const Scope& scope, int64_t row_elements) {
  constexpr int64_t most_drawn_rows = 1024;
  const Contract& contract = scope.contract;
  if (takes_empty_batch(contract) && contract.limit("rows").allows(0) && choices.one_in(64)) return 0;
  return draw_size(choices, contract, "rows", 1,
                   std::clamp<int64_t>(scope.elements / row_elements, 1, most_drawn_rows));
}

std::optional<std::string> outside_rows(CallForm form, const Contract& contract) {
  if (form.sizes.front().second == 0 && !takes_empty_batch(contract)) return "it takes no empty batch";
  std::erase(form.index_dtypes, DType::int32);
  return outside(form, contract);
}

}  // namespace warpsift::sampler
