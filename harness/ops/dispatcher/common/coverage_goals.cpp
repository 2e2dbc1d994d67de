// Each goal names a feature, and tests the value that a judge passes with it to `Features::note`.
#include "harness/ops/dispatcher/common/coverage_goals.hpp"

#include "generators/dispatcher/common/rules.hpp"

namespace warpsift::dispatcher {

using namespace goals;

CoverageGoals batch_coverage_goals(Verb verb, const Contract& contract) {
  const AllowedFeatures allowed(verb, contract);
  const bool padded = contract.takes("real_tokens");
  return {
      {"padding rows at EP = 1", "dispatcher.padding", [](int64_t b) { return b >= 6 && b / 2 % 3 == 0; },
       padded},
      {"a batch that is all padding", "dispatcher.padding", [](int64_t b) { return b / 6 == 1; }, padded},
      {"a later sequence-parallel rank", "dispatcher.padding", has<1>, padded && contract.takes("sp_rank")},
      {"a token that names an expert twice", "dispatcher.repeats", any,
       allowed.repeats && contract.limit("top_k").max > 1},
      {"local experts that are not a run of ids", "dispatcher.expert_map", from<1>,
       contract.takes("expert_map") && contract.limit("ep_size").max > 1},
      {"a token whose ids are all -1", "dispatcher.sentinel row", any,
       verb == Verb::combine && contract.takes("expert_ids") && allowed.sentinels},
      {"pairs in the sentinel bucket", "align.sentinel bucket", from<1>,
       verb == Verb::align && !says(contract, "sentinel_bucket", {"none"}) && allowed.sentinels},
      {"int64 indices", "dispatcher.sentinels", has<1>, contains(contract.index_dtypes, DType::int64)},
      {"1,024 tokens or more", "dispatcher.tokens", from<1024>, contract.limit("tokens").max >= 1024},
      empty_batch("dispatcher.tokens", contract.limit("tokens").allows(0))};
}

CoverageGoals route_coverage_goals(const Contract& contract) {
  return {{"padding rows", "route.padding", has<2>, contract.takes("real_tokens")},
          {"groups of which some are dropped", "route.settings", has<8>, contract.takes("kept_groups")},
          {"a negative bias", "route.settings", has<16>, contract.takes("bias")},
          {"several shared experts", "route.shared experts", from<2>,
           contract.takes("shared_experts") && contract.limit("shared_experts").max > 1},
          {"a row without scores", "route.no scores", any, says(contract, "non_finite", {"any"})},
          {"256 experts or more", "route.experts", from<256>, contract.limit("experts").max >= 256},
          empty_batch("route.tokens", contract.limit("tokens").allows(0))};
}

}  // namespace warpsift::dispatcher
