// The buckets are those of the judges' calls of Features::note.
#include <algorithm>
#include <map>

#include "harness/situations.hpp"

namespace warpsift {
namespace {

using Notables = std::vector<Notable>;

bool any(int64_t /*bucket*/) { return true; }
template <int64_t Value>
bool is(int64_t bucket) {
  return bucket == Value;
}
template <int64_t Least>
bool from(int64_t bucket) {
  return bucket >= Least;
}
template <int64_t Bits>
bool has(int64_t bucket) {
  return (bucket & Bits) == Bits;
}
bool unaligned(int64_t bucket) { return bucket % 8 != 0; }

bool says(const Contract& contract, std::string_view rule, std::initializer_list<std::string_view> values) {
  return std::ranges::count(values, contract.rule_text(rule)) > 0;
}

bool takes_broken_rows(const Contract& contract) {
  return says(contract, "non_finite", {"tolerated", "valid_token"});
}

Notable empty_batch(std::string_view feature, bool allowed) {
  return {"an empty batch", feature, is<0>, allowed};
}

Notable real_vocabulary(const Contract& contract) {
  return {"a vocabulary of 32,768 or more", "vocab", from<32768>, contract.limit("vocab").max >= 32768};
}

Notables of_filters(const Contract& contract) {
  const bool top_k = contract.takes("top_k");
  const bool by_mass = contract.takes("top_p") || contract.takes("min_p");
  return {{"a tie at the cut", "tie at the cut", from<1>, top_k || contract.takes("top_p")},
          {"tied maxima in a greedy row", "tied maxima", from<1>,
           top_k || says(contract, "zero_temperature", {"greedy"})},
          {"a mass exactly on the edge of top-p or min-p", "exact edge", any, by_mass},
          {"top-k and top-p in one row", "settings", has<3>,
           top_k && contract.takes("top_p") && says(contract, "top_k_with_top_p", {"allowed"})},
          {"a row without a distribution", "no distribution", any, takes_broken_rows(contract)},
          {"padding rows", "padding rows", from<1>, contract.takes("real_rows")},
          {"an unaligned base pointer", "offset", unaligned, contains(contract.layouts, "offset")},
          empty_batch("outputs", says(contract, "empty_batch", {"allowed"})),
          real_vocabulary(contract)};
}

Notables of_selection(const Contract& contract) {
  return {{"a tie at the cut", "tie at the cut", from<1>},
          {"a row shorter than k", "length against k", is<-1>, says(contract, "short_rows", {"minus_one"})},
          {"a row with NaN", "NaN row", any, takes_broken_rows(contract)},
          {"an unaligned base pointer", "offset", unaligned, contains(contract.layouts, "offset")},
          empty_batch("rows", says(contract, "empty_batch", {"allowed"})),
          real_vocabulary(contract)};
}

Notables of_speculation(const Contract& contract) {
  return {{"a bonus token", "bonus with", any, !contract.takes("bonus_tokens")},
          {"a draft exactly on the edge of acceptance", "on the edge of acceptance", any,
           contract.takes("accept_uniforms")},
          {"tied maxima in a greedy row", "tied maxima", from<2>, contract.takes("greedy")},
          {"drafts that stop early", "early stop", any, !says(contract, "early_stop", {"never"})},
          {"a row without a distribution", "no distribution", any, takes_broken_rows(contract)},
          empty_batch("rows", says(contract, "empty_batch", {"allowed"})),
          real_vocabulary(contract)};
}

Notables of_dispatch(const Contract& contract) {
  const bool padded = contract.takes("real_tokens");
  return {
      {"padding rows at EP = 1", "dispatcher.padding", [](int64_t b) { return b >= 6 && b / 2 % 3 == 0; },
       padded},
      {"a batch that is all padding", "dispatcher.padding", [](int64_t b) { return b / 6 == 1; }, padded},
      {"a later sequence-parallel rank", "dispatcher.padding", has<1>, padded && contract.takes("sp_rank")},
      {"int64 indices", "dispatcher.sentinels", has<1>, contains(contract.index_dtypes, DType::int64)},
      {"1,024 tokens or more", "dispatcher.tokens", from<1024>, contract.limit("tokens").max >= 1024},
      empty_batch("dispatcher.tokens", contract.limit("tokens").allows(0))};
}

Notables of_routing(const Contract& contract) {
  return {{"padding rows", "route.padding", has<2>, contract.takes("real_tokens")},
          {"groups of which some are dropped", "route.settings", has<8>, contract.takes("kept_groups")},
          {"a negative bias", "route.settings", has<16>, contract.takes("bias")},
          {"a row without scores", "route.no scores", any, says(contract, "non_finite", {"any"})},
          {"256 experts or more", "route.experts", from<256>, contract.limit("experts").max >= 256},
          empty_batch("route.tokens", contract.limit("tokens").allows(0))};
}

Notables of_cache_writes(const Contract& contract) {
  const bool padded = !says(contract, "padding", {"none"}) || contract.takes("real_tokens");
  return {{"a batch that is all padding", "padding", [](int64_t b) { return b % 3 == 1; }, padded},
          {"int64 indices", "indices", from<16 + 4>, contains(contract.index_dtypes, DType::int64)},
          {"1,024 tokens or more", "tokens", from<1024>, contract.limit("tokens").max >= 1024},
          empty_batch("tokens", contract.limit("tokens").allows(0))};
}

Notables of_prefix_cache(const Contract& contract) {
  return {
      {"a hit in the prefix cache", "batch", has<1>},
      {"an eviction", "batch", has<4>},
      {"a hit and an eviction in one step", "batch", has<1 | 4>},
      {"a chunk that ends inside a block, in a step with a hit", "chunk", has<2 | 8 | 16>},
      {"a request that is finished in mid-prompt", "finish", is<1>, says(contract, "finish", {"any_time"})}};
}

}  // namespace

std::vector<Notable> notable_situations(const Op& op, const Contract& contract) {
  static const std::map<std::string_view, Notables (*)(const Contract&)> by_op{
      {"sampler.filter", of_filters},      {"sampler.sample", of_filters},
      {"sampler.select", of_selection},    {"sampler.verify", of_speculation},
      {"dispatcher.permute", of_dispatch}, {"dispatcher.combine", of_dispatch},
      {"dispatcher.align", of_dispatch},   {"dispatcher.route", of_routing},
      {"kv.write", of_cache_writes},       {"kv.prefix", of_prefix_cache}};
  const auto found = by_op.find(op.spec.name);
  Notables notables = found != by_op.end() ? found->second(contract) : Notables{};
  if (op.run != nullptr) return notables;

  notables.push_back({"a burst of launches", "burst", any});
  if (contract.capturable) notables.push_back({"a replayed graph", "graph replay", any});
  if (contract.workspace == Workspace::garbage)
    notables.push_back({"a stale workspace", "stale workspace", any});
  return notables;
}

}  // namespace warpsift
