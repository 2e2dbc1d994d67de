// Each goal names a feature, and tests the value that a judge passes with it to `Features::note`.
#include "harness/ops/kv/common/coverage_goals.hpp"

#include "generators/kv/prefix/recipe.hpp"
#include "generators/kv/write/recipe.hpp"

namespace warpsift::kv {

using namespace goals;

CoverageGoals write_coverage_goals(const Contract& contract) {
  const bool reserves = admits(contract, Padding::reserved_slot);
  const bool padded = !says(contract, "padding", {"none"}) || contract.takes("real_tokens") || reserves;
  return {{"a batch that is all padding", "padding", [](int64_t b) { return b % 3 == 1; }, padded},
          {"a row of NaN that is aimed at a reserved slot", "reserved_slot",
           is<static_cast<int64_t>(Garbage::nan)>, reserves},
          {"int64 indices", "indices", from<16 + 4>, contains(contract.index_dtypes, DType::int64)},
          {"1,024 tokens or more", "tokens", from<1024>, contract.limit("tokens").max >= 1024},
          empty_batch("tokens", contract.limit("tokens").allows(0))};
}

CoverageGoals prefix_coverage_goals(const Contract& contract) {
  return {
      {"a hit in the prefix cache", "batch", has<1>},
      {"an eviction", "batch", has<4>},
      {"a hit and an eviction in one step", "batch", has<1 | 4>},
      {"a chunk that ends inside a block, in a step with a hit", "chunk", has<2 | 8 | 16>},
      {"one first block under two LoRA adapters", "twins", has<1>, contract.takes("lora")},
      {"one first block under two LoRA adapters of one name", "twins", has<1 | 2>,
       takes_lora_names(contract)},
      {"one first block under two cache salts", "twins", has<4>, contract.takes("salt")},
      {"one first block in prompts with different images", "twins", has<8>, contract.takes("images")},
      {"a request that is finished in mid-prompt", "finish", is<1>, says(contract, "finish", {"any_time"})}};
}

}  // namespace warpsift::kv
