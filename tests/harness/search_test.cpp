// How the fuzzer chooses its cases, against pretended kernels whose cost and feedback are functions of the
// sizes.
#include <set>
#include <utility>

#include "generators/noise.hpp"
#include "harness/run/cases.hpp"
#include "harness/search/entry_search.hpp"
#include "model/json.hpp"
#include "tests/catch.hpp"

using namespace warpsift;
using namespace std::chrono_literals;

namespace {

Plan plan_for(std::string_view name) {
  const std::shared_ptr<const Op> op = find_op(name);
  return {.max_elements = 1 << 13, .entries = {{"entry", op, default_contract(op->spec)}}};
}

int64_t size_in(const Plan& plan, const Input& input, std::string_view name) {
  const auto& names = plan.entries[0].op->spec.sizes;
  return input.sizes.at(std::ranges::find(names, name) - names.begin());
}

KernelComparison compared(uint64_t site, int64_t left, int64_t right) {
  const uint8_t order = left < right   ? WARPSIFT_EMULATOR_LESS
                        : left > right ? WARPSIFT_EMULATOR_GREATER
                                       : WARPSIFT_EMULATOR_EQUAL;
  return {site, left, right, order, true};
}

/// A campaign on layer.rms_norm in which a case takes 100 microseconds, and 10 nanoseconds for each element.
struct Pretended {
  explicit Pretended(uint64_t seed, Cost longest = 1s)
      : random(seed),
        search(plan, plan.entries[0], random, SizeClass::mixed, longest,
               [now = Cost()]() mutable { return now += 30us; }) {}

  /// Runs cases until `kernel` returns true, and returns their number. The kernel fills in the feedback.
  template <class Kernel>
  int run(int most_cases, Kernel kernel) {
    for (int cases = 1; cases < most_cases; ++cases) {
      const Trial trial = search.next();
      const InputPointer& input = trial.candidate.input;
      const int64_t tokens = size_in(plan, *input, "tokens");
      const int64_t hidden = size_in(plan, *input, "hidden");
      features.clear();
      comparisons.clear();
      if (kernel(tokens, hidden)) return cases;
      const Cost cost = 100us + 10ns * tokens * hidden;
      search.charge(trial.strategy, trial.place, declined ? 5us : cost, declined);
      if (std::exchange(declined, false)) continue;
      for (const PinnedSize pin : search.learn(input, {features, comparisons}, cost).thresholds) {
        // In a real campaign the supervisor hands a threshold to every worker as an edge.
        if (thresholds.insert(pin.value).second) search.add_edge({1, {{pin.size, pin.value + 1}}});
      }
    }
    return most_cases;
  }

  static Plan with_large_cases() {
    Plan plan = plan_for("layer.rms_norm");
    plan.max_elements = 1 << 18;
    plan.max_fuzz_elements = 1 << 23;
    return plan;
  }

  Plan plan = with_large_cases();
  SeededChoices random;
  EntrySearch search;
  std::vector<Feature> features;
  std::vector<KernelComparison> comparisons;
  bool declined = false;
  std::set<int64_t> thresholds;
};

}  // namespace

TEST_CASE("The supervisor draws the same case from the bytes of every input and mutation") {
  for (const Op& op : all_ops()) {
    CAPTURE(op.spec.name);
    const Plan plan = plan_for(op.spec.name);
    SeededChoices random(1);
    const InputFactory factory(plan, plan.entries[0], random);
    Candidate present = factory.fresh(1024);
    int mutations = 0;
    for (int i = 0; i < 60; ++i) {
      const std::string text = case_text(present.value);
      REQUIRE(case_text(case_at(plan, {0, -1, present.input->bytes})) == text);
      REQUIRE(case_text(factory.read(present.input->bytes).value) == text);
      REQUIRE(!outside(present.value, plan.entries[0].contract));
      Mutation mutation = mutated(factory, *present.input);
      std::optional<Candidate> next = factory.redraw(mutation.constraints, mutation.choices);
      mutations += next && case_text(next->value) != text ? 1 : 0;
      present = next && i % 10 != 9 ? std::move(*next) : factory.fresh(1024);
    }
    CHECK(mutations > 20);
  }
}

TEST_CASE("A case keeps its dtype and its seeds when one size changes") {
  const Plan plan = plan_for("layer.rms_norm");
  SeededChoices random(2);
  const InputFactory factory(plan, plan.entries[0], random);
  int kept = 0;
  for (int i = 0; i < 50; ++i) {
    const Candidate parent = factory.fresh(1024);
    const Candidate child = factory.redraw({1024, {{1, 77}}}, parent.input->choices).value();
    const Json before = case_json(parent.value)["recipe"];
    const Json after = case_json(child.value)["recipe"];
    CHECK(after["sizes"]["hidden"] == 77);
    CHECK(after.value("dtype", "") == before.value("dtype", ""));
    const Json::json_pointer seed("/arguments/x/seed");
    kept += before.contains(seed) && after.contains(seed) && after[seed] == before[seed] ? 1 : 0;
  }
  CHECK(kept > 25);
}

TEST_CASE("A size that a kernel compares with a constant is learned and reached") {
  for (const bool reports : {true, false}) {
    Pretended campaign(3);
    const int cases = campaign.run(1500, [&](int64_t, int64_t hidden) {
      if (reports) campaign.comparisons.push_back(compared(1, hidden, 57'344));
      return hidden == 57'344;
    });
    CHECK((cases < 1500) == reports);
    CHECK(campaign.thresholds == (reports ? std::set<int64_t>{57'344} : std::set<int64_t>{}));
  }
}

TEST_CASE("A threshold on a multiple of a size is reached and passed") {
  for (const bool reports : {true, false}) {
    Pretended campaign(4);
    const int cases = campaign.run(1500, [&](int64_t, int64_t hidden) {
      if (reports) campaign.comparisons.push_back(compared(1, 49'120, 4 * hidden));
      return 4 * hidden > 49'120 && 4 * hidden <= 49'152;
    });
    CHECK((cases < 1500) == reports);
  }
}

TEST_CASE("Cases with a rare feature get far more of the time than chance gives them") {
  const auto rare_cases = [](bool reports) {
    Pretended campaign(5);
    int seen = 0;
    campaign.run(3000, [&](int64_t tokens, int64_t hidden) {
      const bool is_rare = tokens == 3 && hidden % 8 == 5;
      if (reports) campaign.features.push_back(is_rare ? 1 : 0);
      seen += is_rare ? 1 : 0;
      return false;
    });
    return seen;
  };
  CHECK(rare_cases(true) > 10 * rare_cases(false));
}

TEST_CASE("Large cases come once their time is earned, have two large sizes, and keep to the longest time") {
  const auto largest = [](int cases, Cost longest) {
    Pretended campaign(6, longest);
    int64_t elements = 0;
    campaign.run(cases, [&](int64_t tokens, int64_t hidden) {
      if (tokens > 132 && hidden > 1024) elements = std::max(elements, tokens * hidden);
      return false;
    });
    return elements;
  };
  CHECK(largest(20, 1s) <= 1 << 18);
  CHECK(largest(4000, 1s) > 1 << 21);
  CHECK(largest(4000, 4ms) <= 1 << 21);
}

TEST_CASE("The search declines most of its cases only if most fresh cases are declined") {
  const auto declined_of_2000 = [](int64_t longest_row) {
    Pretended campaign(7);
    int declined = 0;
    campaign.run(2000, [&](int64_t tokens, int64_t hidden) {
      campaign.declined = hidden > longest_row;
      declined += campaign.declined ? 1 : 0;
      campaign.features.push_back(tokens);
      campaign.comparisons.push_back(compared(1, hidden, 57'344));
      return false;
    });
    return declined;
  };
  CHECK(declined_of_2000(2) > 1200);
  CHECK(declined_of_2000(1024) < 400);
}

TEST_CASE("A size that is pinned far past its budget gets no long burst") {
  const Plan plan = Pretended::with_large_cases();
  SeededChoices random(8);
  const InputFactory factory(plan, plan.entries[0], random);
  int64_t longest = 0;
  for (int i = 0; i < 2000; ++i)
    longest = std::max(longest, factory.redraw({16, {{1, 65'536}}}).value().value.steps[0].launches);
  CHECK(longest == 2);
}
