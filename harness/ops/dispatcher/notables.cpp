// The buckets are those of the judges' calls of Features::note.
#include "harness/ops/dispatcher/notables.hpp"

namespace warpsift::dispatcher {

using namespace notable;

Notables batch_notables(const Contract& contract) {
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

Notables route_notables(const Contract& contract) {
  return {{"padding rows", "route.padding", has<2>, contract.takes("real_tokens")},
          {"groups of which some are dropped", "route.settings", has<8>, contract.takes("kept_groups")},
          {"a negative bias", "route.settings", has<16>, contract.takes("bias")},
          {"a row without scores", "route.no scores", any, says(contract, "non_finite", {"any"})},
          {"256 experts or more", "route.experts", from<256>, contract.limit("experts").max >= 256},
          empty_batch("route.tokens", contract.limit("tokens").allows(0))};
}

}  // namespace warpsift::dispatcher
