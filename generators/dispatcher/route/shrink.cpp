// Shrinks cases of dispatcher.route.
#include <algorithm>
#include <cmath>

#include "generators/dispatcher/route/rules.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::dispatcher {
namespace {

using R = RouteRecipe;
using RouteSearch = Shrinking<R>;

/// Up to this many numbers are listed in place of their pattern, so that experts can be dropped one by one.
constexpr int64_t most_explicit = 128;

void erase_router_tokens(R& r, int64_t first, int64_t count) {
  erase_run(r.logits.values, first, count);
  // A token's pick is removed with it, unless the batch has more tokens than picks and so reuses them.
  auto& picks = r.logits.picks;
  if (r.tokens <= std::ssize(picks)) {
    picks.resize(r.tokens);
    erase_run(picks, first, count);
  }
  if (r.real_rows) *r.real_rows -= std::clamp<int64_t>(*r.real_rows - first, 0, count);
  r.tokens -= count;
}

/// Removes a run of experts. The caller keeps the groups even.
void erase_experts(R& r, int64_t first, int64_t count) {
  for (Scores* const scores : {&r.logits, r.bias ? &*r.bias : nullptr}) {
    if (scores == nullptr) continue;
    for (std::vector<float>& row : scores->values) erase_run(row, first, count);
  }
  r.experts -= count;
}

void erase_from_each_group(R& r, int64_t first, int64_t count) {
  const int64_t size = r.experts / r.groups;
  for (int64_t group = r.groups - 1; group >= 0; --group) erase_experts(r, group * size + first, count);
  r.top_k = std::min(r.top_k, (size - count) * r.kept_groups);
}

void erase_groups(R& r, int64_t first, int64_t count) {
  const int64_t size = r.experts / r.groups;
  erase_experts(r, first * size, count * size);
  r.groups -= count;
  r.kept_groups = std::min(r.kept_groups, std::max<int64_t>(1, r.groups - 1));
  r.top_k = std::min(r.top_k, size * r.kept_groups);
}

void lower_sizes(RouteSearch& search) {
  search.lower(search.best().tokens, 1, [](R& r, int64_t n) { erase_router_tokens(r, n, r.tokens - n); });
  search.lower(search.best().tokens, 1, [](R& r, int64_t n) { erase_router_tokens(r, 0, r.tokens - n); });
  search.lower(search.best().groups, 1, [](R& r, int64_t n) { erase_groups(r, n, r.groups - n); });
  search.lower(search.best().experts / search.best().groups, 1,
               [](R& r, int64_t n) { erase_from_each_group(r, n, r.experts / r.groups - n); });
}

/// Gives the logits or the bias of a recipe that has them.
using Part = Scores& (*)(R&);

void spell_out(Scores& scores, int64_t height, int64_t width, DType dtype) {
  if (scores == Scores{}) return;
  std::vector rows(height, std::vector<float>(width));
  for (int64_t row = 0; row < height; ++row) {
    scores.fill(row, rows[row]);
    for (float& value : rows[row]) value = rounded_to(dtype, value);
  }
  scores = {.values = rows};
}

void round_values(RouteSearch& search, Part part) {
  R start = search.best();
  const std::vector<std::vector<float>>& rows = part(start).values;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t e = 0; e < rows[row].size(); ++e) {
      const float value = rows[row][e];
      for (const float plain : {0.0F, 1.0F, -1.0F, std::round(value / 100) * 100, std::round(value),
                                std::round(value * 16) / 16}) {
        if (plain == value || search.attempt([&](R& r) { part(r).values[row][e] = plain; })) break;
      }
    }
  }
}

}  // namespace

void shrink_route(RouteSearch& outer, const Contract& contract) {
  // A failure on an empty batch may well be another bug than the same failure with rows.
  const bool empty = outer.best().tokens == 0;
  RouteSearch search(outer.best(), [&](const R& candidate) {
    return (empty || candidate.tokens > 0) &&
           outer.attempt([&](R& r) { r = with_fixed_settings(candidate, contract); });
  });
  search.attempt([](R& r) { r.groups = r.kept_groups = 1; });
  search.attempt([](R& r) { r.bias.reset(); });
  shrink_fields(search, contract, {.kept = {"tokens", "experts", "groups", "values"}, .words = {"stale"}});
  lower_sizes(search);

  // A pattern's values change when a size falls, which may lose the failure. So each row is tried alone with
  // its values listed, however wide it is.
  if (search.best().tokens > 1 && search.best().logits.values.empty()) {
    for (int64_t row = 0; row < std::min(search.best().real_row_count(), most_explicit); ++row) {
      const auto keep_only_row = [&](R& r) {
        std::vector<float> values(r.experts);
        r.logits.fill(row, values);
        r.logits = {.values = {values}};
        r.tokens = 1;
        r.real_rows.reset();
      };
      if (search.attempt(keep_only_row)) break;
    }
  }
  if (search.best().tokens > 1 && search.best().tokens * search.best().experts > most_explicit) return;
  search.attempt([](R& r) {
    spell_out(r.logits, r.tokens, r.experts, r.dtype);
    if (r.bias) spell_out(*r.bias, 1, r.experts, DType::float32);
  });
  search.drop(search.best().tokens, erase_router_tokens);
  search.drop(search.best().groups, erase_groups);
  search.drop(search.best().experts / search.best().groups, erase_from_each_group);
  round_values(search, [](R& r) -> Scores& { return r.logits; });
  if (search.best().bias) round_values(search, [](R& r) -> Scores& { return *r.bias; });
}

}  // namespace warpsift::dispatcher
