// The `repeat`, `batch` and `distribution` checks, against samplers on the host with and without a flaw.
#include <cmath>
#include <random>

#include "generators/noise.hpp"
#include "generators/sampler/verify/recipe.hpp"
#include "harness/ops/sampler/common/judge.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "harness/run/run_case.hpp"
#include "reference/sampler/common/chances.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

/// Gives a host kernel the calls of a case. With `freezes_seed`, a replay gets the seed that was captured.
class HostLauncher final : public Launcher {
 public:
  HostLauncher(HostKernel kernel, bool freezes_seed)
      : kernel_(std::move(kernel)), freezes_seed_(freezes_seed) {}

  Call& new_call() override {
    call_.clear();
    return call_;
  }
  void launch(const char* /*verb*/) override {
    call_.mirror();
    kernel_(call_);
  }
  void capture() override { captured_seed_ = call_.before("seed").integer({0}); }
  void replay() override {
    if (freezes_seed_) call_.before("seed").set_integer({0}, captured_seed_);
    launch("run");
  }

 private:
  Call call_;
  HostKernel kernel_;
  bool freezes_seed_;
  int64_t captured_seed_ = 0;
};

Verdict verdict_of(const Driver& driver, std::any recipe, const HostKernel& kernel, std::size_t launches = 1,
                   bool freezes_seed = false) {
  HostLauncher launcher(kernel, freezes_seed);
  Features features;
  const Case value{std::string(driver.op.spec.name), "", std::move(recipe), std::vector<Step>(launches)};
  return run_case(value, driver.contract, launcher, features);
}

std::string kind_of(const Verdict& verdict) {
  return verdict.failure ? std::string(name_of(verdict.failure->check)) + " " + verdict.failure->rule
                         : "none";
}

/// The uniforms of one row of a call, from its seed and offset.
struct Coins {
  double toss() { return static_cast<double>(noise64(key, tossed++) >> 11) * 0x1p-53; }

  uint64_t key;
  uint64_t tossed = 0;
};

uint64_t stream_of(const Call& call) {
  return noise64(call.before("seed").integer({0}),
                 call.has("offset") ? call.before("offset").integer({0}) : 0);
}

int64_t token_at(const std::vector<float>& weights, double uniform) {
  double goal = 0;
  for (const float weight : weights) goal += uniform * weight;
  int64_t token = 0;
  for (int64_t i = 0; i < std::ssize(weights) && goal >= 0; goal -= weights[i++]) {
    if (weights[i] > 0) token = i;
  }
  return token;
}

/// Draws from `probs`, after moving some mass.
struct PlainSampler {
  void operator()(const Call& call) const {
    const Tensor probs = call.before("probs");
    const Tensor tokens = call.after("tokens");
    const uint64_t key = stream(call);
    std::vector<float> weights(probs.size(1));
    for (int64_t row = 0; row < probs.size(0); ++row) {
      probs.read({row}, weights);
      weights.front() -= moved;
      weights.back() += moved;
      tokens.set_integer({row}, token_at(weights, Coins{noise64(key, row)}.toss()));
    }
  }

  float moved = 0;  ///< The mass that is moved from the first token to the last.
  std::function<uint64_t(const Call&)> stream = stream_of;
};

const Driver& seeded_sampler() {
  static const Driver driver("sampler.sample",
                             R"({"arguments": ["probs", "seed", "offset"], "capturable": true})");
  return driver;
}

std::any trials_of(const std::string& values, int64_t trials, int seed = 0) {
  return seeded_sampler().recipe(R"({"input": "probs", "vocab": 4, "rows": [{"values": [)" + values +
                                 R"(]}], "trials": )" + std::to_string(trials) + R"(, "seed": )" +
                                 std::to_string(seed) + "}");
}

constexpr const char* uneven = "0.4, 0.2, 0.1, 0.3";

TEST_CASE("In 250,000 draws a correct sampler passes, and 1 % of misplaced mass is found") {
  const Verdict clean = verdict_of(seeded_sampler(), trials_of(uneven, 250000), PlainSampler{});
  CHECK(kind_of(clean) == "none");
  CHECK(clean.least_shift > 0.005);
  CHECK(clean.least_shift < 0.01);

  const Verdict skewed = verdict_of(seeded_sampler(), trials_of(uneven, 250000), PlainSampler{0.01F});
  REQUIRE(kind_of(skewed) == "distribution frequencies");
  CHECK((skewed.failure->expected == "40 %" || skewed.failure->expected == "30 %"));
}

TEST_CASE("A close look sees 1 % of misplaced mass, whatever it draws") {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    SeededChoices choices(seed);
    const std::any recipe = *seeded_sampler().op.close_look(choices, seeded_sampler().contract, closest_look);
    const Verdict clean = verdict_of(seeded_sampler(), recipe, PlainSampler{});
    CHECK(kind_of(clean) == "none");
    CHECK((clean.least_shift > 0 && clean.least_shift < 0.01));
    CHECK(kind_of(verdict_of(seeded_sampler(), recipe, PlainSampler{0.01F})) == "distribution frequencies");
  }
}

TEST_CASE("A close look stays inside any contract that has a distribution to look at") {
  int looks = 0;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    SeededChoices choices(seed);
    const Driver driver(seed % 2 == 0 ? "sampler.sample" : "sampler.verify", choices, {"rows", "vocab"});
    const std::optional<std::any> recipe = driver.op.close_look(choices, driver.contract, closest_look);
    if (!recipe) continue;
    ++looks;
    REQUIRE(driver.error(driver.text(*recipe)) == "none");
    REQUIRE(driver.outside(*recipe) == "inside");
  }
  CHECK(looks > 200);
}

TEST_CASE("The shift that a run says it would have seen is seen") {
  for (int seed = 0; seed < 20; ++seed) {
    const std::any recipe = trials_of(uneven, 512, seed);
    const Verdict clean = verdict_of(seeded_sampler(), recipe, PlainSampler{});
    REQUIRE(kind_of(clean) == "none");
    const PlainSampler skewed{static_cast<float>(clean.least_shift)};
    CHECK(kind_of(verdict_of(seeded_sampler(), recipe, skewed)) == "distribution frequencies");
  }
}

TEST_CASE("A hopeless token that is drawn once in 10,000 is found") {
  const auto kind_with = [](const std::string& last) {
    return kind_of(
        verdict_of(seeded_sampler(), trials_of("0.5, 0.25, 0.25, " + last, 250000), PlainSampler{1e-4F}));
  };
  CHECK(kind_with("0") == "oracle possible_token");
  CHECK(kind_with("1e-12") == "distribution frequencies");
}

TEST_CASE("Each round of the frequency test wrongs a correct sampler no more often than its level") {
  const std::vector<Chance> bins{{0.5, 0.5}, {0.1, 0.1}, {0.001, 0.001}};
  std::mt19937_64 random(1);
  int rounds = 0;
  const auto draw = [&](int64_t draws) {
    ++rounds;
    std::vector<Hits> hits;
    for (const Chance& bin : bins)
      hits.push_back({std::binomial_distribution<int64_t>(draws, bin.low)(random), draws});
    return hits;
  };
  // Levels so lax that their errors can be counted.
  constexpr int tests = 10000;
  int alarms = 0;
  int suspicions = 0;
  for (int i = 0; i < tests; ++i) {
    rounds = 0;
    alarms += find_deviation(bins, 512, draw, {0.2, 0.1}) ? 1 : 0;
    suspicions += rounds > 1 ? 1 : 0;
  }
  CHECK(suspicions > 0.1 * tests);
  CHECK(suspicions < 0.2 * tests);
  CHECK(alarms > 0);
  CHECK(alarms < 0.1 * suspicions);
}

TEST_CASE("The chances of the bins hold the probabilities of a sampler that rounds, under any contract") {
  int tight = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    SeededChoices choices(seed);
    const Contract contract = random_contract(Verb::sample, choices);
    const auto recipe = std::any_cast<Recipe>(op_of(Verb::sample).draw(choices, {contract, 64}));
    if (recipe.real_row_count() == 0 || !contract.passes("log_probs", recipe.log_probs)) continue;
    const Rules rules = rules_of(contract, recipe);
    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(0)));
    if (!has_distribution(values, rules.probs)) continue;
    std::vector<float> log_probs(recipe.vocab);
    run(recipe, contract, [&](const Call& call) {
      sorting_sampler(call, contract);
      call.after("log_probs").read({0}, log_probs);
    });
    double total = 0;
    for (const float log_prob : log_probs) total += std::exp(double{log_prob});

    const Filters filters =
        filters_of(recipe.settings_of(0), recipe.vocab, contract.takes("top_k"), contract.takes("top_p"));
    const Weights weights(values, filters.temperature, rules);
    Scratch scratch(recipe.vocab);
    for (const Bin& bin : chances_of(weights, find_survivors(weights, filters, scratch)).bins) {
      double mass = 0;
      for (const int token : bin.tokens) mass += std::exp(double{log_probs[token]}) / total;
      if (mass < bin.chance.low - 1e-9 || mass > bin.chance.high + 1e-9)
        FAIL(text_of(recipe) << text_of(Verb::sample, contract));
      tight += bin.chance.high - bin.chance.low < 0.01 ? 1 : 0;
    }
  }
  CHECK(tight > 300);
}

TEST_CASE("The repeat check sees an ignored seed, an ignored offset and a seed that a graph froze") {
  const auto kind_with = [](const std::function<uint64_t(const Call&)>& stream, bool freezes_seed) {
    return kind_of(
        verdict_of(seeded_sampler(), trials_of(uneven, 512), PlainSampler{0, stream}, 1, freezes_seed));
  };
  const auto only = [](const char* name) {
    return [=](const Call& call) { return call.before(name).integer({0}); };
  };
  CHECK(kind_with(stream_of, false) == "none");
  CHECK(kind_with(only("offset"), false) == "repeat seed-ignored");
  CHECK(kind_with(only("seed"), false) == "repeat offset-ignored");
  CHECK(kind_with(stream_of, true) == "repeat frozen-in-graph");
}

TEST_CASE("The repeat check sees a sampler read only the first of its rows' seeds") {
  const Driver driver("sampler.sample", R"({"arguments": ["probs", "seeds"]})");
  const auto kind_with = [&](int64_t seeds_read) {
    const auto stream = [=](const Call& call) {
      const Tensor seeds = call.before("seeds");
      uint64_t key = 0;
      for (int64_t row = 0; row < std::min(seeds_read, seeds.size(0)); ++row)
        key = noise64(key, seeds.integer({row}));
      return key;
    };
    return kind_of(verdict_of(driver, trials_of(uneven, 512), PlainSampler{0, stream}));
  };
  CHECK(kind_with(INT64_MAX) == "none");
  CHECK(kind_with(1) == "repeat row-seeds-ignored");
}

TEST_CASE("The repeat check sees other bits from the same input, if the contract forbids them") {
  uint64_t calls = 0;
  const PlainSampler restless{0, [&](const Call&) { return ++calls; }};
  const auto kind_with = [](const std::string& repeatable, const PlainSampler& sampler) {
    const Driver driver("sampler.sample",
                        R"({"arguments": ["probs", "seed"], "repeatable": )" + repeatable + "}");
    const char* recipe = R"({"input": "probs", "vocab": 2, "height": 64, "rows": [{"values": [0.5, 0.5]}]})";
    return kind_of(verdict_of(driver, driver.recipe(recipe), sampler, 2));
  };
  CHECK(kind_with("true", {}) == "none");
  CHECK(kind_with("true", restless) == "repeat same-input");
  CHECK(kind_with("false", restless) == "none");
}

/// The failure of the first drawn case that `kernel` fails, or "none".
std::string first_kind(const Driver& driver, const HostKernel& kernel, uint64_t cases) {
  std::string kind = "none";
  for (uint64_t seed = 0; seed < cases && kind == "none"; ++seed)
    kind = kind_of(verdict_of(driver, driver.draw(seed, 64), kernel));
  return kind;
}

TEST_CASE("The batch check sees a token that depends on its row's place") {
  const Driver driver("sampler.sample", R"({"arguments": ["probs", "seeds"], "batch_invariant": true})");
  const auto sampler = [](int64_t place_weight) {
    return [=](const Call& call) {
      std::vector<float> weights(call.before("probs").size(1));
      for (int64_t row = 0; row < call.before("probs").size(0); ++row) {
        call.before("probs").read({row}, weights);
        Coins coins{noise64(call.before("seeds").integer({row}), place_weight * row)};
        call.after("tokens").set_integer({row}, token_at(weights, coins.toss()));
      }
    };
  };
  CHECK(first_kind(driver, sampler(0), 500) == "none");
  CHECK(first_kind(driver, sampler(1), 500) == "batch row-alone");
}

TEST_CASE("A seed must be looked up by request and a position by row, and a position must count") {
  const Driver driver(
      "sampler.sample",
      R"({"arguments": ["probs", "request_ids", "seeds", "positions"], "batch_invariant": true})");
  const auto sampler = [](bool seed_by_row, int64_t position_weight) {
    return [=](const Call& call) {
      std::vector<float> weights(call.before("probs").size(1));
      const Tensor seeds = call.before("seeds");
      for (int64_t row = 0; row < call.before("probs").size(0); ++row) {
        call.before("probs").read({row}, weights);
        const int64_t slot = seed_by_row ? row % seeds.size(0) : call.before("request_ids").integer({row});
        Coins coins{
            noise64(seeds.integer({slot}), position_weight * call.before("positions").integer({row}))};
        call.after("tokens").set_integer({row}, token_at(weights, coins.toss()));
      }
    };
  };
  CHECK(first_kind(driver, sampler(false, 1), 500) == "none");
  CHECK(first_kind(driver, sampler(true, 1), 500) == "batch row-alone");
  CHECK(first_kind(driver, sampler(false, 0), 1000) == "repeat offset-ignored");
}

TEST_CASE("The batch check sees a selection whose ties depend on the batch's height") {
  const Driver driver("sampler.select", R"({"batch_invariant": true, "limits": {"top_k": {"max": 1}}})");
  const auto argmax = [](int64_t last_from_height) {
    return [=](const Call& call) {
      const Tensor scores = call.before("scores");
      for (int64_t row = 0; row < scores.size(0); ++row) {
        int64_t best = 0;
        for (int64_t i = 1; i < scores.size(1); ++i) {
          const double score = scores.number({row, i});
          const double top = scores.number({row, best});
          if (score > top || (score == top && scores.size(0) >= last_from_height)) best = i;
        }
        call.after("indices").set_integer({row, 0}, best);
      }
    };
  };
  CHECK(first_kind(driver, argmax(1), 500) == "none");
  CHECK(first_kind(driver, argmax(2), 500) == "batch row-alone");
}

TEST_CASE("The batch check lets ties depend on the stride, and not on where a row begins") {
  const Driver driver(
      "sampler.select",
      R"({"batch_invariant": true, "layouts": ["row_stride"], "limits": {"top_k": {"max": 1}}})");
  const auto argmax = [](bool by_start) {
    return [=](const Call& call) {
      const Tensor scores = call.before("scores");
      for (int64_t row = 0; row < scores.size(0); ++row) {
        const bool takes_last = (by_start ? row : 1) * scores.layout().strides[0] % 2 == 1;
        int64_t best = 0;
        for (int64_t i = 1; i < scores.size(1); ++i) {
          const double score = scores.number({row, i});
          const double top = scores.number({row, best});
          if (score > top || (score == top && takes_last)) best = i;
        }
        call.after("indices").set_integer({row, 0}, best);
      }
    };
  };
  CHECK(first_kind(driver, argmax(false), 2000) == "none");
  CHECK(first_kind(driver, argmax(true), 2000) == "batch row-alone");
}

/// Verifies drafts with uniforms of its own.
struct SeededVerifier {
  void operator()(const Call& call) const {
    const Tensor target = call.before("target_probs");
    const Tensor tokens = call.after("tokens");
    const int64_t drafts = target.size(1) - 1;
    std::vector<float> p(target.size(2));
    std::vector<float> q(p.size());
    for (int64_t row = 0; row < target.size(0); ++row) {
      Coins coins{noise64(stream_of(call), row)};
      for (int64_t at = 0; at <= drafts; ++at) tokens.set_integer({row, at}, -1);
      for (int64_t at = 0; at <= drafts; ++at) {
        target.read({row, at}, p);
        const double coin = coins.toss();
        if (at < drafts) {
          const int64_t draft = call.before("draft_tokens").integer({row, at});
          call.before("draft_probs").read({row, at}, q);
          tokens.set_integer({row, at}, draft);
          if (std::pow(coin, coin_power) * q[draft] < p[draft]) continue;
          for (std::size_t i = 0; i < p.size(); ++i) q[i] = std::max(p[i] - q[i], 0.0F);
          if (std::ranges::max(q) > 0) p = q;
        }
        tokens.set_integer({row, at}, token_at(p, reuses_coin ? coin : coins.toss()));
        break;
      }
    }
  }

  bool reuses_coin = false;
  double coin_power = 1;
};

TEST_CASE("The distribution check sees a verifier reuse its uniform, or accept too often") {
  const Driver driver("sampler.verify", R"({"arguments": ["draft_probs", "seed"]})");
  CHECK(first_kind(driver, SeededVerifier{}, 400) == "none");
  CHECK(first_kind(driver, SeededVerifier{.reuses_coin = true}, 1000) == "distribution frequencies");
  CHECK(first_kind(driver, SeededVerifier{.coin_power = 2}, 1000) == "distribution acceptance_rate");
}

/// Draws one draft a position by Gumbel-max, and verifies it under the same seed.
struct DraftingVerifier {
  void operator()(const Call& call) const {
    const Tensor target = call.before("target_probs");
    const Tensor proposal = call.before("draft_probs");
    const Tensor tokens = call.after("tokens");
    const Tensor drawn = call.after("own_drafts");
    const uint64_t stream = stream_of(call);
    const int64_t drafts = proposal.size(1);
    std::vector<float> p(target.size(2));
    std::vector<float> q(p.size());
    for (int64_t row = 0; row < target.size(0); ++row) {
      bool open = true;
      for (int64_t at = 0; at <= drafts; ++at) {
        const uint64_t key = noise64(noise64(stream, row), at);
        target.read({row, at}, p);
        int64_t token = -1;
        if (at < drafts) {
          proposal.read({row, at}, q);
          token = gumbel_max(q, noise64(key, shares_noise ? 0 : 1));
          drawn.set_integer({row, at}, token);
        }
        const bool accepted = token >= 0 && Coins{noise64(key, 2)}.toss() * q[token] < p[token];
        if (token >= 0 && !accepted) keep_residual(p, q);
        tokens.set_integer({row, at}, !open ? -1 : accepted ? token : gumbel_max(p, noise64(key, 0)));
        open = open && accepted;
      }
    }
  }

  static void keep_residual(std::vector<float>& p, std::vector<float>& q) {
    for (std::size_t i = 0; i < p.size(); ++i) q[i] = std::max(p[i] - q[i], 0.0F);
    if (std::ranges::max(q) > 0) p.swap(q);
  }

  static int64_t gumbel_max(const std::vector<float>& weights, uint64_t key) {
    Coins coins{key};
    int64_t best = 0;
    double top = 0;
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const double score = weights[i] / -std::log(coins.toss());
      if (score > top) best = i;
      top = std::max(top, score);
    }
    return best;
  }

  bool shares_noise = false;  ///< Whether a replacement reuses the noise that chose the draft.
};

const Driver& drafting_verifier() {
  static const Driver driver("sampler.verify", R"({"arguments": ["draft_probs", "seed", "own_drafts"]})");
  return driver;
}

TEST_CASE("A replacement that reuses its draft's noise moves 1.5 % of the mass, and is found") {
  const std::any recipe = drafting_verifier().recipe(R"({"vocab": 3, "trials": 131072, "requests": [{"drafts":
      [{"token": 0, "target": {"values": [0.465, 0.345, 0.19]}, "draft": {"values": [0.6, 0.3, 0.1]}}]}]})");
  const Verdict clean = verdict_of(drafting_verifier(), recipe, DraftingVerifier{});
  CHECK(kind_of(clean) == "none");
  CHECK(clean.least_shift < 0.015);
  const Verdict shared = verdict_of(drafting_verifier(), recipe, DraftingVerifier{true});
  REQUIRE(kind_of(shared) == "distribution frequencies");
  CAPTURE(shared.failure->summary);
  CHECK(std::abs(std::stod(shared.failure->expected) - std::stod(shared.failure->actual)) < 2);
}

TEST_CASE("A close look at a verifier would see 1 % of misplaced mass") {
  SeededChoices choices(1);
  const Driver& driver = drafting_verifier();
  const std::any recipe = *driver.op.close_look(choices, driver.contract, closest_look);
  const Verdict clean = verdict_of(driver, recipe, DraftingVerifier{});
  CHECK(kind_of(clean) == "none");
  CHECK((clean.least_shift > 0 && clean.least_shift < 0.01));
}

TEST_CASE("The cases of a default run on the CPU find that replacement") {
  std::string kind = "none";
  for (uint64_t seed = 0; seed < 1000 && kind == "none"; ++seed) {
    SeededChoices choices(seed);
    const Contract& contract = drafting_verifier().contract;
    const std::any recipe =
        drafting_verifier().op.draw(choices, {contract, draw_elements(choices, contract, 1 << 18)});
    if (std::any_cast<const Speculation&>(recipe).trials > 0)
      kind = kind_of(verdict_of(drafting_verifier(), recipe, DraftingVerifier{true}));
  }
  CHECK(kind == "distribution frequencies");
  CHECK(first_kind(drafting_verifier(), DraftingVerifier{}, 400) == "none");
}

TEST_CASE("The batch check sees a greedy verifier whose ties depend on the batch's height") {
  const Driver driver("sampler.verify", R"({"arguments": ["greedy"], "batch_invariant": true})");
  const std::any recipe = driver.recipe(R"({"vocab": 4, "height": 2, "alone": true, "requests":
      [{"greedy": true, "drafts": [{"token": 1}]}]})");
  // All tokens are tied, so the draft may be replaced with the first or the last.
  const auto verifier = [](int64_t last_from_height) {
    return [=](const Call& call) {
      const Tensor tokens = call.after("tokens");
      for (int64_t row = 0; row < tokens.size(0); ++row) {
        tokens.set_integer({row, 0}, tokens.size(0) >= last_from_height ? 3 : 0);
        tokens.set_integer({row, 1}, -1);
      }
    };
  };
  CHECK(kind_of(verdict_of(driver, recipe, verifier(1))) == "none");
  CHECK(kind_of(verdict_of(driver, recipe, verifier(2))) == "batch row-alone");
}

TEST_CASE("Uniforms are aimed at 0, just under 1 and the steps of the distribution") {
  const Driver driver("sampler.sample", R"({"arguments": ["probs", "uniforms"]})");
  std::set<float> uniforms;
  int on_first_step = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto recipe = std::any_cast<Recipe>(driver.draw(seed, 16));
    const std::optional<float> uniform = recipe.rows[0].settings.uniform;
    if (!uniform) continue;
    uniforms.insert(*uniform);
    on_first_step += *uniform > 0 && *uniform == values_of(recipe, recipe.rows[0])[0] ? 1 : 0;
  }
  CHECK(*uniforms.begin() == 0);
  CHECK(*uniforms.rbegin() == std::nextafter(1.0F, 0.0F));
  CHECK(on_first_step > 0);
}

}  // namespace
}  // namespace warpsift::sampler::test
