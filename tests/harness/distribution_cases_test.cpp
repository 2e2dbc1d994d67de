// When the fuzzer takes its close looks at a distribution, with pretended costs.
#include "harness/search/distribution_cases.hpp"

#include "generators/noise.hpp"
#include "harness/run/cases.hpp"
#include "tests/catch.hpp"
#include "tests/model/contracts.hpp"

namespace warpsift::test {
namespace {

/// The draws of each look in a minute of other cases.
std::vector<int64_t> looks_in_a_minute(const std::string& keys, Cost per_draw, bool pass = true) {
  constexpr Cost per_case = std::chrono::milliseconds(10);
  const std::shared_ptr<const Op> op = find_op("sampler.sample");
  const Plan plan{.max_elements = 1 << 13, .entries = {{"entry", op, contract_with(op->spec, keys)}}};
  SeededChoices random(1);
  const InputFactory factory(plan, plan.entries[0], random);
  DistributionCases looks(plan);
  std::vector<int64_t> draws;
  Cost looking{};
  for (Cost searching{}; searching < std::chrono::minutes(1); searching += per_case) {
    looks.add(0, Input{}, per_case, true);
    const std::optional<Candidate> look = looks.due() ? looks.draw(0, factory) : std::nullopt;
    if (!look) continue;
    // The supervisor draws a failing look again from its bytes.
    CHECK(case_text(case_at(plan, {0, -1, look->input->bytes})) == case_text(look->value));
    draws.push_back(look->input->constraints.budget);
    looking += per_draw * draws.back();
    CHECK(3 * looking <= searching + per_case);
    looks.add(0, *look->input, per_draw * draws.back(), pass);
  }
  return draws;
}

TEST_CASE("Close looks grow as far as a quarter of the time pays for") {
  using Draws = std::vector<int64_t>;
  using std::chrono::microseconds;
  const std::string seeded = R"("arguments": ["seed"])";
  CHECK(looks_in_a_minute(seeded, microseconds(10)) == Draws{2048, 16384, 131072});
  CHECK(looks_in_a_minute(seeded, microseconds(200)) == Draws{2048, 16384});
  CHECK(looks_in_a_minute(seeded, microseconds(10), false) == Draws{2048});
  CHECK(looks_in_a_minute(seeded + R"(, "randomness": "unspecified")", microseconds(10)).empty());
}

}  // namespace
}  // namespace warpsift::test
