// The buckets are those of the judges' calls of Features::note.
#include "harness/ops/kv/notables.hpp"

namespace warpsift::kv {

using namespace notable;

Notables write_notables(const Contract& contract) {
  const bool padded = !says(contract, "padding", {"none"}) || contract.takes("real_tokens");
  return {{"a batch that is all padding", "padding", [](int64_t b) { return b % 3 == 1; }, padded},
          {"int64 indices", "indices", from<16 + 4>, contains(contract.index_dtypes, DType::int64)},
          {"1,024 tokens or more", "tokens", from<1024>, contract.limit("tokens").max >= 1024},
          empty_batch("tokens", contract.limit("tokens").allows(0))};
}

Notables prefix_notables(const Contract& contract) {
  return {
      {"a hit in the prefix cache", "batch", has<1>},
      {"an eviction", "batch", has<4>},
      {"a hit and an eviction in one step", "batch", has<1 | 4>},
      {"a chunk that ends inside a block, in a step with a hit", "chunk", has<2 | 8 | 16>},
      {"a request that is finished in mid-prompt", "finish", is<1>, says(contract, "finish", {"any_time"})}};
}

}  // namespace warpsift::kv
