// Seeds that put an end of the uniforms' range at a chosen place of a batch.
#include "generators/sampler/common/aimed_seeds.hpp"

#include <bit>
#include <set>

#include "generators/sampler/common/streams.hpp"
#include "generators/sampler/verify/recipe.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/ops/sampler/verify/arguments.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"

namespace warpsift::sampler::test {
namespace {

uint32_t murmur3(std::initializer_list<uint32_t> words) {
  uint32_t hash = 0;
  for (const uint32_t word : words)
    hash = std::rotl(hash ^ std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64;
  hash ^= 4 * words.size();
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

/// The calls of the first recipes that a driver draws, for budgets of 128 elements.
template <class R, class Expand, class Visit>
void each_drawn_call(const Driver& driver, Expand expand, Visit visit) {
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Call call;
    const auto recipe = std::any_cast<R>(driver.draw(seed, 128));
    expand(recipe, driver.contract, call);
    visit(recipe, call);
  }
}

bool is_extreme_word(uint32_t word) { return is_low(word) || is_high(word); }

TEST_CASE("Aimed seeds give the words of Philox that they name") {
  REQUIRE(philox(0, 0, 0) == std::array<uint32_t, 4>{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8});
  for (const AimedSeed& aimed : first_draw_seeds)
    CHECK(static_cast<float>(philox(aimed.seed, 0, 0)[0]) * 0x1p-32F + 0x1p-33F == aimed.uniform);
  for (const PhiloxSeeds& seeds : philox_seeds()) {
    const auto words = [&](uint32_t seed) { return philox(seed, seeds.subsequence, seeds.block); };
    for (std::size_t word = 0; word < 4; ++word) {
      REQUIRE(is_low(words(seeds.low[word])[word]));
      REQUIRE(is_high(words(seeds.high[word])[word]));
    }
    REQUIRE(is_middle(words(seeds.middle)[0]));
  }
}

TEST_CASE("A seed is found that gives any hash at any position and token") {
  REQUIRE(murmur3({0}) == 0x2362F9DE);
  for (uint32_t i = 0; i < 1000; ++i) {
    const auto [hash, position, token, unused] = philox(i, 0, 0);
    REQUIRE(murmur3({murmur3_seed(hash, position, token), 0, position, token}) == hash);
  }
}

TEST_CASE("A batch's seed puts extremes in later rows and at later draws") {
  const Driver driver("sampler.sample", R"({"arguments": ["probs", "seed"]})");
  std::set<int64_t> rows;
  std::set<int64_t> draws;
  each_drawn_call<Recipe>(driver, expand, [&](const Recipe& recipe, const Call& call) {
    const int64_t seed = call.before("seed").integer({0});
    for (int64_t row = 0; row < recipe.height; ++row) {
      for (int64_t draw = 0; draw < 8; ++draw) {
        if (!is_extreme_word(philox(seed, row, draw / 4)[draw % 4])) continue;
        rows.insert(row);
        draws.insert(draw);
      }
    }
  });
  CHECK(rows.size() >= 20);
  CHECK(draws.size() == 8);
}

TEST_CASE("A request's seed puts the last hash on later tokens of later rows") {
  std::set<int64_t> rows;
  std::set<int64_t> tokens;
  const auto look = [&](const Call& call, int64_t vocab, int64_t steps) {
    for (int64_t row = 0; row < call.before("seeds").size(0); ++row) {
      const auto seed = static_cast<uint32_t>(call.before("seeds").integer({row}));
      const auto first = static_cast<uint32_t>(call.before("positions").integer({row}));
      for (uint32_t i = 0; i < vocab * steps; ++i) {
        const auto token = static_cast<uint32_t>(i / steps);
        if (murmur3({seed, 0, first + static_cast<uint32_t>(i % steps), token}) != UINT32_MAX) continue;
        rows.insert(row);
        tokens.insert(token);
      }
    }
  };
  constexpr const char* contract = R"({"arguments": ["seeds", "positions"]})";
  SECTION("in sampler.sample") {
    each_drawn_call<Recipe>(Driver("sampler.sample", contract), expand,
                            [&](const Recipe& recipe, const Call& call) { look(call, recipe.vocab, 1); });
  }
  SECTION("in sampler.verify") {
    each_drawn_call<Speculation>(
        Driver("sampler.verify", contract), expand_speculation,
        [&](const Speculation& recipe, const Call& call) { look(call, recipe.vocab, recipe.drafts + 1); });
  }
  CHECK(rows.size() >= 8);
  CHECK(tokens.size() >= 16);
}

}  // namespace
}  // namespace warpsift::sampler::test
