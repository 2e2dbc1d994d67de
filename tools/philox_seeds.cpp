// Prints generators/sampler/common/philox_seeds.inc, in about a minute:
//
//   c++ -std=c++20 -O3 -march=native -I. tools/philox_seeds.cpp -o /tmp/philox_seeds && /tmp/philox_seeds
#include <algorithm>
#include <cstdio>
#include <vector>

#include "generators/sampler/common/streams.hpp"

using namespace warpsift::sampler;

namespace {

/// Every place up to 32, and three in each octave from there to 2^18.
std::vector<uint32_t> ladder() {
  std::vector<uint32_t> places;
  for (uint32_t place = 0; place <= 32; ++place) places.push_back(place);
  for (uint32_t power = 64; power <= 1 << 18; power *= 2)
    places.insert(places.end(), {power / 4 * 3 + 1, power - 1, power});
  return places;
}

/// Tries the seeds in runs, which the compiler vectorises, and looks closely only at a run with a hit.
void print_line(uint32_t subsequence, uint32_t block) {
  constexpr uint32_t run = 1024;
  std::array<uint32_t, 9> seeds{};
  for (uint32_t first = 1; std::ranges::count(seeds, 0) > 0; first += run) {
    uint32_t hits = 0;
    for (uint32_t i = 0; i < run; ++i) {
      const auto [a, b, c, d] = philox(first + i, subsequence, block);
      hits |= (a + 256 < 512) | (b + 256 < 512) | (c + 256 < 512) | (d + 256 < 512) | is_middle(a);
    }
    for (uint32_t seed = first; hits != 0 && seed < first + run; ++seed) {
      const std::array<uint32_t, 4> words = philox(seed, subsequence, block);
      for (std::size_t i = 0; i < seeds.size(); ++i) {
        const uint32_t word = words[i % 4];
        if (seeds[i] == 0 && (i < 4 ? is_low(word) : i < 8 ? is_high(word) : is_middle(word)))
          seeds[i] = seed;
      }
    }
  }
  std::printf("{%u, %u, {%u, %u, %u, %u}, {%u, %u, %u, %u}, %u},\n", subsequence, block, seeds[0], seeds[1],
              seeds[2], seeds[3], seeds[4], seeds[5], seeds[6], seeds[7], seeds[8]);
}

}  // namespace

int main() {
  std::puts("// Written by tools/philox_seeds.cpp. Each line is a PhiloxSeeds.");
  for (const uint32_t place : ladder()) {
    print_line(place, 0);
    if (place > 0) print_line(0, place);
    for (uint32_t block = 1; place > 0 && place < 8 && block < 4; ++block) print_line(place, block);
  }
}
