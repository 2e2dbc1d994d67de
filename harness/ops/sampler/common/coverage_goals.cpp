// Each goal names a feature and tests the bucket with which a judge passes it to `Features::note`.
#include "harness/ops/sampler/common/coverage_goals.hpp"

#include "generators/sampler/common/requests.hpp"

namespace warpsift::sampler {

using namespace goals;

namespace {

bool unaligned(int64_t bucket) { return bucket % 8 != 0; }

bool takes_broken_rows(const Contract& contract) {
  return says(contract, "non_finite", {"tolerated", "valid_token"});
}

CoverageGoal permuted_requests(const Contract& contract) {
  return {"requests in another order than their rows", "request_ids", has<1>, contract.takes("request_ids")};
}

/// Only large budgets draw one, so a run on the CPU names it as not reached.
CoverageGoal far_dense_rows(const Contract& contract) {
  return {"contiguous rows past 2^31 elements", "far_dense", from<1>,
          contains(contract.layouts, "far") && !contains(contract.layouts, "row_stride")};
}

CoverageGoal large_vocabulary(const Contract& contract) {
  return {"a vocabulary of 32,768 or more", "vocab", from<32768>, contract.limit("vocab").max >= 32768};
}

}  // namespace

CoverageGoals filter_coverage_goals(const Contract& contract) {
  const bool top_k = contract.takes("top_k");
  const bool by_mass = contract.takes("top_p") || contract.takes("min_p");
  return {{"a tie at the cut", "tie at the cut", from<1>, top_k || contract.takes("top_p")},
          {"tied maxima in a greedy row", "tied maxima", from<1>,
           top_k || says(contract, "zero_temperature", {"greedy"})},
          {"a mass exactly on the edge of top-p or min-p", "exact edge", any, by_mass},
          {"top-k and top-p in one row", "settings", has<3>,
           top_k && contract.takes("top_p") && says(contract, "top_k_with_top_p", {"allowed"})},
          {"a row without a distribution", "no distribution", any, takes_broken_rows(contract)},
          {"padding rows", "padding rows", from<1>,
           contract.takes("real_rows") || pads_with_request_ids(contract)},
          permuted_requests(contract),
          {"several rows of one request", "request_ids", has<2>, contract.takes("request_ids")},
          far_dense_rows(contract),
          {"an unaligned base pointer", "offset", unaligned, contains(contract.layouts, "offset")},
          empty_batch("outputs", says(contract, "empty_batch", {"allowed"})),
          large_vocabulary(contract)};
}

CoverageGoals select_coverage_goals(const Contract& contract) {
  return {
      {"a tie at the cut", "tie at the cut", from<1>},
      {"a row shorter than k", "length against k", is<-1>, says(contract, "short_rows", {"minus_one"})},
      {"a row that starts off a vector's edge", "start past a vector", unaligned, contract.takes("starts")},
      {"several rows of one request", "rows per request", from<2>, contract.takes("rows_per_request")},
      far_dense_rows(contract),
      {"a row with NaN", "NaN row", any, takes_broken_rows(contract)},
      {"an unaligned base pointer", "offset", unaligned, contains(contract.layouts, "offset")},
      empty_batch("rows", says(contract, "empty_batch", {"allowed"})),
      large_vocabulary(contract)};
}

CoverageGoals verify_coverage_goals(const Contract& contract) {
  return {{"a bonus token", "bonus with", any, !contract.takes("bonus_tokens")},
          {"a draft exactly on the edge of acceptance", "on the edge of acceptance", any,
           contract.takes("accept_uniforms")},
          {"tied maxima in a greedy row", "tied maxima", from<2>, contract.takes("greedy")},
          {"drafts that stop early", "early stop", any,
           !says(contract, "early_stop", {"never"}) && !contract.passes("own_drafts", false)},
          permuted_requests(contract),
          {"padding rows", "padding rows", from<1>, pads_with_request_ids(contract)},
          {"100,000 or more trials of its own drafts", "trials of own drafts", from<100000>,
           contract.takes("own_drafts")},
          {"a row without a distribution", "no distribution", any, takes_broken_rows(contract)},
          empty_batch("rows", says(contract, "empty_batch", {"allowed"})),
          large_vocabulary(contract)};
}

}  // namespace warpsift::sampler
