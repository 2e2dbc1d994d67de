#include "harness/schema/refusals.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "generators/domains/draw.hpp"
#include "generators/domains/edits.hpp"
#include "generators/domains/layouts.hpp"
#include "generators/noise.hpp"

namespace warpsift::schema {
namespace {

using Variation = std::pair<Recipe, std::vector<std::string>>;

/// With more tensors of open width than this, they change their width together.
constexpr std::size_t most_mixed_widths = 4;

void remove_layout(Recipe& recipe, const Schema& schema, std::string_view layout) {
  if (layout == "far" || (layout == "row_stride" && !recipe.far_dense)) recipe.far = 0;
  for (auto& [name, fill] : recipe.arguments) {
    Spacing& spacing = fill.spacing;
    if (layout == "row_stride") spacing.gap = 0;
    if (layout == "inner_strides") spacing.inner_gap = 0;
    if (layout == "offset") spacing.offset = 0;
    if (layout == "hnd") spacing.hnd = false;
    if (layout == "strided_output" && schema.find(name)->role == Role::output) spacing = {};
    if (layout != "unaligned") continue;
    for (int64_t* amount : {&spacing.gap, &spacing.inner_gap, &spacing.offset})
      *amount = (*amount + 15) / 16 * 16;
  }
}

/// The recipe itself, then without each layout, and then without all of them.
std::vector<Variation> with_fewer_layouts(const Variation& start, const Contract& contract) {
  std::vector<Variation> variations{start};
  Variation plainest = start;
  for (const std::string_view layout : layouts_in(Expansion(*contract.schema, start.first))) {
    if (!contains(contract.may_refuse, layout)) continue;
    for (Variation* each : {&variations.emplace_back(start), &plainest}) {
      remove_layout(each->first, *contract.schema, layout);
      each->second.emplace_back(layout);
    }
  }
  if (variations.size() > 2) variations.push_back(std::move(plainest));
  return variations;
}

/// The recipe with each other choice of index widths, the fewest changes first.
std::vector<Variation> with_other_widths(const Variation& start, const Contract& contract) {
  std::vector<std::string> open;
  const Expansion expansion(*contract.schema, start.first);
  for (const Argument* argument : expansion.arguments()) {
    if (argument->has_open_width() && contains(contract.may_refuse, "int32")) open.push_back(argument->name);
  }
  const bool mixes = open.size() <= most_mixed_widths;
  std::vector<Variation> variations;
  for (uint64_t choice = 0; choice < (mixes ? 1U << open.size() : 2) && !open.empty(); ++choice) {
    Variation variation = start;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const bool wide = (mixes ? choice >> i & 1 : choice) != 0;
      if (std::exchange(variation.first.arguments[open[i]].int64, wide) != wide)
        variation.second.emplace_back(wide ? "int32" : "int64");
    }
    if (variation.second != start.second) variations.push_back(std::move(variation));
  }
  std::ranges::stable_sort(variations, {}, [](const Variation& each) { return each.second.size(); });
  return variations;
}

}  // namespace

std::vector<Variation> without_refusable(const Recipe& recipe, const Contract& contract) {
  const Schema& schema = *contract.schema;
  std::vector<Variation> all;
  Variation start{recipe, {}};
  if (schema.batch && Expansion(schema, recipe).sizes()[*schema.batch] == 0 &&
      contains(contract.may_refuse, "empty_batch")) {
    // An empty batch has no values to keep, so the plainest case with the same arguments stands in for it.
    SeededChoices choices(0);
    Recipe& filled = start.first;
    for (auto& [name, fill] : filled.arguments) fill = {.int64 = fill.int64};
    filled.real_rows.reset();
    filled.far = 0;
    draw_sizes(choices, {contract, 1}, filled);
    start.second = {"empty_batch"};
  }
  all = with_fewer_layouts(start, contract);
  const Variation plainest = all.back();
  std::ranges::move(with_other_widths(start, contract), std::back_inserter(all));
  if (plainest.second != start.second)
    std::ranges::move(with_other_widths(plainest, contract), std::back_inserter(all));
  std::erase_if(all, [&](const Variation& each) {
    return each.second.empty() || outside_form(each.first, contract) ||
           flaw_in_far(Expansion(schema, each.first));
  });
  return all;
}

}  // namespace warpsift::schema
