// Seeds that aim the uniform of a target which makes its own with cuRAND's Philox4x32-10, as most do.
#pragma once

#include <array>
#include <cstdint>

#include "generators/choices.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

/// A seed, and what `curand_uniform` first gives for it in subsequence 0 at offset 0.
struct AimedSeed {
  uint64_t seed;
  float uniform;
};

/// Both ends of the range, which chance hits once in 2^24 draws, and the steps of small dyadic distributions.
inline constexpr std::array<AimedSeed, 6> aimed_seeds{{{19781057, 0x1.6cp-27F},
                                                       {27283984, 0x1.fffffep-1F},
                                                       {16390493, 1},
                                                       {4613456, 0.5F},
                                                       {29734499, 0.25F},
                                                       {48934001, 0.75F}}};

/// Now and then puts one of them in place. To a target with another generator it is a seed like any other.
inline void aim_seed(Choices& choices, const Contract& contract, uint64_t& seed, int64_t& offset) {
  if (!contract.takes("seed") || !choices.one_in(6)) return;
  seed = aimed_seeds[choices.weighted({2, 3, 3, 1, 1, 1})].seed;
  offset = 0;
}

}  // namespace warpsift::sampler
