#include <cmath>

#include "generators/noise.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"

namespace warpsift::sampler::test {
namespace {

constexpr const char* verify_op = "sampler.verify";
using Tokens = std::vector<int64_t>;
using Answers = std::set<Tokens>;

/// A contract with draft probabilities, both uniforms, and further `keys`.
std::string with_uniforms(const std::string& keys = "") {
  return R"({"arguments": ["draft_probs", "accept_uniforms", "draw_uniforms"])" + keys + "}";
}

/// Every answer to one request that the judge passes.
Answers passing(const std::string& contract, int64_t vocab, int64_t drafts, const std::string& request) {
  const Driver driver(verify_op, contract);
  const std::any recipe =
      driver.recipe(R"({"vocab": )" + std::to_string(vocab) + R"(, "requests": [)" + request + "]}");
  REQUIRE(driver.outside(recipe) == "inside");
  Answers passed;
  Tokens tokens(drafts + 1, -1);
  for (int64_t digit = 0; digit <= drafts;) {
    const auto answer = [&](const Call& call) {
      for (int64_t i = 0; i <= drafts; ++i) call.after("tokens").set_integer({0, i}, tokens[i]);
    };
    if (driver.broken_rule(recipe, answer) == "none") passed.insert(tokens);
    for (digit = 0; digit <= drafts && ++tokens[digit] > vocab; ++digit) tokens[digit] = -1;
  }
  return passed;
}

enum class Flaw { none, ignores_draft, miscounts, greedy_by_row, drafts_token_0 };

/// A verifier in float32 that knows only the call and the contract.
struct PlainVerifier {
  void operator()(const Call& call) const {
    for (int64_t row = 0; row < call.before("target_probs").size(0); ++row) {
      if (call.has("request_ids") && call.before("request_ids").integer({row}) < 0) continue;
      if (call.has("own_drafts")) propose(call, row);
      Tokens tokens = follow(call, row);
      if (call.has("accepted"))
        call.after("accepted").set_integer({row}, std::ssize(tokens) - (flaw == Flaw::miscounts ? 0 : 1));
      tokens.resize(call.before("target_probs").size(1), -1);
      for (int64_t i = 0; i < std::ssize(tokens); ++i) call.after("tokens").set_integer({row, i}, tokens[i]);
    }
  }

  /// Drafts the likeliest token.
  void propose(const Call& call, int64_t row) const {
    const Tensor probs = call.before("draft_probs");
    std::vector<float> q(probs.size(2));
    for (int64_t at = 0; at < probs.size(1); ++at) {
      probs.read({row, at}, q);
      const int64_t token =
          flaw == Flaw::drafts_token_0 ? 0 : std::max_element(q.begin(), q.end()) - q.begin();
      call.after("own_drafts").set_integer({row, at}, token);
    }
  }

  Tokens follow(const Call& call, int64_t row) const {
    const Tensor target = call.before("target_probs");
    const int64_t drafts = target.size(1) - 1;
    const auto uniform = [&](const char* name, Tensor::Index index) {
      return call.has(name) ? static_cast<float>(call.before(name).number(index)) : 0.37F;
    };
    const bool mapped = call.has("request_ids") && flaw != Flaw::greedy_by_row;
    const int64_t slot = mapped ? call.before("request_ids").integer({row}) : row;
    const bool greedy = call.has("greedy") && call.before("greedy").integer({slot}) != 0;
    const Tensor proposed = call.has("own_drafts") ? call.after("own_drafts") : call.before("draft_tokens");
    Tokens tokens;
    for (int64_t at = 0;; ++at) {
      const int64_t draft = at < drafts ? proposed.integer({row, at}) : -1;
      const bool bonus = at == drafts || (draft < 0 && contract.rule_text("early_stop") == "bonus");
      std::vector<float> p(target.size(2));
      std::vector<float> q(p.size());
      target.read({row, at}, p);
      if (draft >= 0) q[draft] = 1;
      if (!bonus && call.has("draft_probs")) call.before("draft_probs").read({row, at}, q);

      if (bonus && call.has("bonus_tokens")) {
        tokens.push_back(call.before("bonus_tokens").integer({row}));
      } else if (greedy) {
        tokens.push_back(std::max_element(p.begin(), p.end()) - p.begin());
        if (tokens.back() == draft) continue;
      } else if (draft >= 0 && p[draft] > 0 &&
                 meets("accept_edge", p[draft] / q[draft], uniform("accept_uniforms", {row, at}))) {
        tokens.push_back(draft);
        continue;
      } else {
        tokens.push_back(draw(p, q, uniform("draw_uniforms", {row})));
      }
      return tokens;
    }
  }

  bool meets(const char* rule, float mass, float goal) const {
    return contract.rule_text(rule) == "reach" ? mass >= goal : mass > goal;
  }

  int64_t draw(const std::vector<float>& p, const std::vector<float>& q, float uniform) const {
    const auto weight = [&](int64_t i) {
      return flaw == Flaw::ignores_draft ? p[i] : std::fmax(p[i] - q[i], 0.0F);
    };
    double total = 0;
    for (int64_t i = 0; i < std::ssize(p); ++i) total += weight(i);
    int64_t token = std::max_element(p.begin(), p.end()) - p.begin();
    double sum = 0;
    for (int64_t i = 0; i < std::ssize(p); ++i) {
      if (!(weight(i) > 0)) continue;
      token = i;
      sum += weight(i);
      if (meets("draw_edge", static_cast<float>(sum), uniform * static_cast<float>(total))) break;
    }
    return token;
  }

  Contract contract;
  Flaw flaw = Flaw::none;
};

TEST_CASE("Uniforms decide a chain: a draft passes, the next fails, and its own residual replaces it") {
  CHECK(passing(with_uniforms(), 4, 2, R"({"uniform": 0.7, "drafts": [
      {"token": 1, "uniform": 0.4, "target": {"values": [0.8, 0.2, 0, 0]}, "draft": {"values": [0.6, 0.4, 0, 0]}},
      {"token": 0, "uniform": 0.2, "target": {"values": [0.1, 0.3, 0.3, 0.3]},
       "draft": {"values": [0.7, 0.1, 0.1, 0.1]}}]})") == Answers{{1, 3, -1}});
}

TEST_CASE("Over a grid of uniforms, the tokens that a verifier may emit follow the target exactly") {
  const std::array<int, 3> draft_eighths{5, 2, 1};
  std::array<int, 3> mass{};
  for (int token = 0; token < 3; ++token) {
    for (int i = 0; i < 5 * 4; ++i) {
      const int coin = i / 4;
      const Answers answers = passing(
          with_uniforms(), 3, 1,
          R"({"bonus": {"values": [1, 0, 0]}, "uniform": )" + std::to_string((i % 4 + 0.5) / 4) +
              R"(, "drafts": [{"target": {"values": [0.125, 0.375, 0.5]}, "draft": {"values": [0.625, 0.25, 0.125]},)" +
              R"("token": )" + std::to_string(token) + R"(, "uniform": )" + std::to_string((coin + 0.5) / 5) +
              "}]}");
      REQUIRE(answers.size() == 1);
      mass[answers.begin()->front()] += draft_eighths[token];
    }
  }
  CHECK(mass == std::array{1 * 20, 3 * 20, 4 * 20});
}

TEST_CASE("A verifier's exact edges follow the contract, and no uniform accepts a token without mass") {
  const std::string on_edge = R"({"uniform": 0.1, "drafts": [{"token": 0}]})";
  CHECK(passing(with_uniforms(R"(, "accept_edge": "reach")"), 2, 1, on_edge) == Answers{{0, 0}});
  CHECK(passing(with_uniforms(R"(, "accept_edge": "exceed")"), 2, 1, on_edge) == Answers{{1, -1}});
  CHECK(passing(with_uniforms(), 2, 1, on_edge) == Answers{{0, 0}, {1, -1}});
  const std::string on_step = R"({"drafts": [{"token": 0, "uniform": 0}]})";
  CHECK(passing(with_uniforms(R"(, "draw_edge": "reach")"), 2, 1, on_step) == Answers{{0, 0}});
  CHECK(passing(with_uniforms(R"(, "draw_edge": "exceed")"), 2, 1, on_step) == Answers{{0, 1}});
  CHECK(passing(with_uniforms(R"(, "accept_edge": "reach", "draw_edge": "reach")"), 2, 1,
                R"({"uniform": 0, "drafts": [{"token": 0, "uniform": 0, "target": {"values": [0, 1]}}]})") ==
        Answers{{1, -1}});
}

TEST_CASE("Without uniforms, a verifier is held to what is certain") {
  const std::string contract = R"({"arguments": ["draft_probs", "seed"]})";
  const auto request = [](const std::string& target) {
    return R"({"bonus": {"values": [0, 0, 1]}, "drafts": [{"token": 0, "draft": {"values": [0.5, 0.5, 0]},
               "target": {"values": )" +
           target + "}}]}";
  };
  CHECK(passing(contract, 3, 1, request("[0.6, 0.2, 0.2]")) == Answers{{0, 2}});
  CHECK(passing(contract, 3, 1, request("[0.5, 0.5, 0]")) == Answers{{0, 2}});
  CHECK(passing(contract, 3, 1, request("[0.25, 0.5, 0.25]")) == Answers{{0, 2}, {2, -1}});
  CHECK(passing(contract, 3, 1, request("[0, 0.75, 0.25]")) == Answers{{1, -1}, {2, -1}});
}

TEST_CASE("A verifier's greedy rows, early stops, given bonuses and NaN follow the contract") {
  const std::string tied =
      R"({"greedy": true, "bonus_token": 1, "bonus": {"values": [1, 0]}, "drafts": [{"token": 1}]})";
  CHECK(passing(R"({"arguments": ["greedy"], "greedy": "first_argmax"})", 2, 1, tied) == Answers{{0, -1}});
  CHECK(passing(R"({"arguments": ["greedy"]})", 2, 1, tied) == Answers{{0, -1}, {1, 0}});
  CHECK(passing(R"({"arguments": ["greedy", "bonus_tokens"]})", 2, 1, tied) == Answers{{0, -1}, {1, 1}});
  const std::string stopped = R"({"uniform": 0.1, "drafts": [{"token": -1, "draft": {"values": [1, 0]}}]})";
  CHECK(passing(with_uniforms(R"(, "early_stop": "bonus")"), 2, 1, stopped) == Answers{{0, -1}});
  CHECK(passing(with_uniforms(R"(, "early_stop": "rejection")"), 2, 1, stopped) == Answers{{1, -1}});
  const std::string broken = R"({"bonus": {"value": "nan"}, "drafts": [{"token": 1, "uniform": 0}]})";
  CHECK(passing(with_uniforms(R"(, "non_finite": "valid_token")"), 2, 1, broken) == Answers{{1, 0}, {1, 1}});
  CHECK(passing(with_uniforms(R"(, "non_finite": "tolerated")"), 2, 1, broken).size() == 16);
}

TEST_CASE("Drawn and stepped chains are inside their contract, survive JSON, and pass a plain verifier") {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    SeededChoices choices(seed);
    const Driver driver(verify_op, choices, {"rows", "vocab", "drafts"});
    const std::any drawn = driver.draw(seed, draw_elements(choices, driver.contract, 1 << 10));
    CAPTURE(seed);
    for (const std::any& recipe :
         {drawn, driver.op.at_step(drawn, {Action::replay, 0, 3}, driver.contract)}) {
      REQUIRE(driver.outside(recipe) == "inside");
      REQUIRE(driver.digest(driver.recipe(driver.text(recipe))) == driver.digest(recipe));
      REQUIRE(driver.broken_rule(recipe, PlainVerifier{driver.contract}) == "none");
    }
  }
}

TEST_CASE("A wrong verifier shrinks to one draft, with or without uniforms") {
  for (const std::string& contract :
       {with_uniforms(), std::string(R"({"arguments": ["draft_probs", "seed"]})")}) {
    const Driver driver(verify_op, contract);
    const std::string repro = driver.repro(PlainVerifier{driver.contract, Flaw::ignores_draft});
    CAPTURE(repro);
    CHECK((repro.starts_with(R"({"vocab":2,)") || repro.starts_with(R"({"vocab":3,)")));
    CHECK(repro.find("\"token\"") == repro.rfind("\"token\""));
  }
  const Driver counted(verify_op, R"({"arguments": ["accepted"]})");
  CHECK(counted.repro(PlainVerifier{counted.contract, Flaw::miscounts}) ==
        R"({"vocab":1,"requests":[{"drafts":[{"token":0}]}]})");
}

TEST_CASE("A verifier must look greedy up by request, and draft only tokens with draft probability") {
  const auto rule_with = [](const char* contract, Flaw flaw) {
    const Driver driver(verify_op, contract);
    const std::string repro = driver.repro(PlainVerifier{driver.contract, flaw});
    return repro == "none" ? repro
                           : driver.broken_rule(driver.recipe(repro), PlainVerifier{driver.contract, flaw});
  };
  const char* mapped = R"({"arguments": ["greedy", "request_ids"], "padding_requests": "minus_one"})";
  CHECK(rule_with(mapped, Flaw::none) == "none");
  CHECK(rule_with(mapped, Flaw::greedy_by_row) != "none");
  const char* drafting = R"({"arguments": ["draft_probs", "own_drafts"]})";
  CHECK(rule_with(drafting, Flaw::none) == "none");
  CHECK(rule_with(drafting, Flaw::drafts_token_0) == "draft");
}

TEST_CASE("A chain expands to the bits that it always did") {
  const Driver driver(verify_op, R"({"arguments": ["draft_probs", "greedy", "bonus_tokens", "accept_uniforms",
      "draw_uniforms", "seed", "offset", "accepted"], "index_dtypes": ["int32", "int64"]})");
  const std::any recipe =
      driver.recipe(R"({"dtype": "float16", "vocab": 19, "height": 5, "seed": 3, "offset": 8,
      "target_placement": {"row_gap": 3}, "draft_placement": {"offset": 1}, "draft_tokens_dtype": "int64", "requests": [
      {"uniform": 0.3, "drafts": [{"token": 4, "uniform": 0.9, "draft": {"pattern": "bell", "exponent": true, "total": 1}},
                                  {"token": 18}]},
      {"greedy": true, "bonus_token": 7, "drafts": [{"token": 0}, {"token": -1}]}]})");
  CHECK(driver.digest(recipe) == 0x04AEFD8EE7A88994U);
  CHECK(driver.digest(driver.op.at_step(recipe, {Action::replay, 0, 2}, driver.contract)) ==
        0x74974467DE5DDE49U);
}

TEST_CASE("A bad chain is refused, and one outside the contract says why") {
  const Driver driver(verify_op, with_uniforms());
  const auto chain = [](const std::string& drafts) {
    return R"({"vocab": 2, "requests": [{"drafts": [)" + drafts + "]}]}";
  };
  for (const auto& [drafts, cause] : {std::pair{"", "drafts"},
                                      {R"({"token": 2})", "token"},
                                      {R"({"token": -1}, {"token": 0})", "after a -1"},
                                      {R"({"token": 0, "uniform": 2})", "uniform"},
                                      {R"({"token": 0, "target": {"values": [1]}})", "vocab values"}}) {
    CAPTURE(drafts);
    CHECK(driver.error(chain(drafts)).find(cause) != std::string::npos);
  }
  const auto reason = [&](const char* drafts) { return driver.outside(driver.recipe(chain(drafts))); };
  CHECK(reason(R"({"token": -1})") == "it takes no draft token of -1");
  CHECK(reason(R"({"token": 0, "uniform": 1})") == "a uniform is outside its range");
  CHECK(reason(R"({"token": 0, "draft": {"values": [0, 1]}})") == "a draft token has no draft probability");
  CHECK(reason(R"({"token": 0, "target": {"values": [1, 1]}})") == "row 0: it takes no row that sums to 2");
}

}  // namespace
}  // namespace warpsift::sampler::test
