// Aimed seeds make a target that generates its own uniforms draw one at an end of their range. By chance that
// happens only once in 2^24 or 2^32 draws. They are computed for the generators in streams.hpp. To a target
// with any other generator, they are ordinary seeds.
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

/// Seeds for both ends of the range, and for the steps of small dyadic distributions.
inline constexpr std::array<AimedSeed, 6> first_draw_seeds{{{19781057, 0x1.6cp-27F},
                                                            {27283984, 0x1.fffffep-1F},
                                                            {16390493, 1},
                                                            {4613456, 0.5F},
                                                            {29734499, 0.25F},
                                                            {48934001, 0.75F}}};

/// For one block of Philox, the seeds that make each of its words `is_low` or `is_high`, and its first word
/// `is_middle`. Finding one takes tens of millions of tries, so they come from a table.
struct PhiloxSeeds {
  uint32_t subsequence;
  uint32_t block;
  std::array<uint32_t, 4> low;
  std::array<uint32_t, 4> high;
  uint32_t middle;
};
std::span<const PhiloxSeeds> philox_seeds();

/// Decides whether a case gets an aimed seed.
bool aims_seeds(Choices& choices, const Contract& contract);

/// Draws an aimed seed for a whole batch at offset 0. The extreme uniform falls on a draw of some row, or on
/// some element.
uint64_t aimed_batch_seed(Choices& choices, int64_t rows, int64_t row_elements);

/// Draws an aimed seed for one request at offset 0. The extreme uniform falls on a draw, or on some token at
/// this position.
int64_t aimed_request_seed(Choices& choices, int64_t position, int64_t vocab);

}  // namespace warpsift::sampler
