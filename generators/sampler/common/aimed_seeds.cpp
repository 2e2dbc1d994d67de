#include "generators/sampler/common/aimed_seeds.hpp"

#include <algorithm>
#include <vector>

#include "generators/sampler/common/draw_values.hpp"
#include "generators/sampler/common/streams.hpp"

namespace warpsift::sampler {
namespace {

constexpr auto philox_table = std::to_array<PhiloxSeeds>({
#include "generators/sampler/common/philox_seeds.inc"
});

/// A kernel that draws a few times for each row stays within this many blocks of four words.
constexpr int64_t blocks_for_a_row = 4;

/// A seed with an extreme in one of the first subsequences and blocks. Of the four words of a block, many
/// kernels use only the first.
uint64_t philox_seed_within(Choices& choices, int64_t subsequences, int64_t blocks) {
  std::vector<const PhiloxSeeds*> fitting;
  for (const PhiloxSeeds& seeds : philox_table) {
    if (seeds.subsequence < std::max<int64_t>(1, subsequences) && seeds.block < std::max<int64_t>(1, blocks))
      fitting.push_back(&seeds);
  }
  const PhiloxSeeds& seeds = *choices.pick(fitting);
  const int word = choices.weighted({3, 1, 1, 1});
  const int end = choices.weighted({2, 3, 1});
  return end == 0 ? seeds.low[word] : end == 1 ? seeds.high[word] : seeds.middle;
}

}  // namespace

std::span<const PhiloxSeeds> philox_seeds() { return philox_table; }

bool aims_seeds(Choices& choices, const Contract& contract) {
  return (contract.takes("seed") || contract.takes("seeds")) && choices.one_in(3);
}

uint64_t aimed_batch_seed(Choices& choices, int64_t rows, int64_t row_elements) {
  // Kernels give a subsequence to each row or to each element, or a block of one subsequence to each element.
  switch (choices.weighted({3, 2, 1, 2, 1})) {
    case 0:
      return first_draw_seeds[choices.weighted({2, 3, 3, 1, 1, 1})].seed;
    case 1:
      return philox_seed_within(choices, rows, 1);
    case 2:
      return philox_seed_within(choices, rows, blocks_for_a_row);
    case 3:
      return philox_seed_within(choices, rows * row_elements, 1);
    default:
      return philox_seed_within(choices, 1, rows * row_elements);
  }
}

int64_t aimed_request_seed(Choices& choices, int64_t position, int64_t vocab) {
  if (choices.one_in(2)) return static_cast<int64_t>(aimed_batch_seed(choices, 1, vocab));
  const uint32_t hash = choices.pick({UINT32_MAX, uint32_t{0}});
  return murmur3_seed(hash, position, draw_token(choices, vocab));
}

}  // namespace warpsift::sampler
