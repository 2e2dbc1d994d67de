#include "generators/sampler/common/dense_far.hpp"

#include "generators/far.hpp"
#include "generators/sampler/common/recipe.hpp"

namespace warpsift::sampler {

void bind_far_dense(Field& field, int64_t& far_dense, int64_t stride) {
  bind_far(field, "far_dense", far_dense);
  field.check(rows_to_reach(far_dense, stride) <= most_rows, "far_dense",
              "must be reached within 2^20 unused rows");
}

Layout with_unused_rows(Layout layout, int64_t unused) {
  layout.shape[0] += unused;
  return layout;
}

std::optional<std::string> outside_dense_far(std::vector<Layout> layouts, int64_t unused,
                                             const Contract& contract) {
  if (layouts.front().shape[0] == 0) return "far_dense needs a row";
  for (Layout& layout : layouts) layout = with_unused_rows(layout, unused);
  if (auto reason = outside_far(layouts, contract)) return reason;
  const int64_t rows = layouts.front().shape[0];
  return size_outside(contract, {{"rows", rows}, {"draws", rows}});
}

void draw_far_dense(Choices& choices, const Scope& scope, int64_t stride, int64_t& far_dense,
                    const std::function<bool()>& fits) {
  constexpr int64_t least_budget = 1 << 20;
  const Contract& contract = scope.contract;
  if (!contains(contract.layouts, "far") || contains(contract.layouts, "row_stride") || !scope.dense_far ||
      scope.elements < least_budget || !choices.one_in(2)) {
    return;
  }
  // The larger offset wraps a signed counter too.
  for (const int64_t offset : {int64_t{1} << 32, int64_t{1} << 31}) {
    far_dense = offset;
    if (rows_to_reach(offset, stride) <= most_rows && fits()) return;
  }
  far_dense = 0;
}

}  // namespace warpsift::sampler
