// Seeds with which a target that makes its own uniforms gets one at an end of their range. Chance does that
// once in 2^24 draws, or in 2^32. To a target with another generator, they are seeds like any other.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "generators/choices.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

/// A seed, and what `curand_uniform` first gives for it in subsequence 0 at offset 0.
struct AimedSeed {
  uint64_t seed;
  float uniform;
};

/// Both ends of the range, and the steps of small dyadic distributions.
inline constexpr std::array<AimedSeed, 6> first_draw_seeds{{{19781057, 0x1.6cp-27F},
                                                            {27283984, 0x1.fffffep-1F},
                                                            {16390493, 1},
                                                            {4613456, 0.5F},
                                                            {29734499, 0.25F},
                                                            {48934001, 0.75F}}};

/// The seeds that make each word of one block of Philox `is_low` or `is_high`, and the first `is_middle`.
/// Each took a search of tens of millions of seeds, so they come from a table.
struct PhiloxSeeds {
  uint32_t subsequence;
  uint32_t block;
  std::array<uint32_t, 4> low;
  std::array<uint32_t, 4> high;
  uint32_t middle;
};
std::span<const PhiloxSeeds> philox_seeds();

/// Whether a case gets an aimed seed.
bool aims_seeds(Choices& choices, const Contract& contract);

/// A seed for a whole batch at offset 0. Its extreme falls on a draw of some row, or on some element.
uint64_t aimed_batch_seed(Choices& choices, int64_t rows, int64_t row_elements);

/// A seed for one request at offset 0. Its extreme falls on a draw, or on a token at this position.
int64_t aimed_request_seed(Choices& choices, int64_t position, int64_t vocab);

}  // namespace warpsift::sampler
