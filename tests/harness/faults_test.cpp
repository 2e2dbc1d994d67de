// The bundled kernels and the four headline faults, from an empty corpus.
#include <algorithm>

#include "harness/run/cases.hpp"
#include "model/json.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;

namespace {

/// Both engines must find the fault, under at most two ids, with a recipe that `is_small` accepts.
void require_found(const std::string& fault, const std::string& device,
                   const std::function<bool(const Json&)>& is_small) {
  Scratch scratch;
  std::set<std::string> ids;
  for (const std::string engine : {"check", "fuzz"}) {
    for (const std::string seed : {"1", "2", "3"}) {
      const Ran ran =
          scratch.search(engine, "fault:" + fault, device, {"--seed", seed, "--fail-fast", "--jobs", "1"});
      INFO(ran.output);
      REQUIRE(ran.exit_code == 1);
      for (const Finding& finding : ran.report.findings) {
        const Json recipe = read_json(ran.out / finding.case_file)["recipe"];
        INFO(compact_text(recipe));
        CHECK(is_small(recipe));
        ids.insert(finding.id);
      }
    }
  }
  CHECK(ids.size() <= 2);

  const Ran saved =
      scratch.warpsift({"check", "--target", "fault:" + fault, "--device", device, "--cases", "0"});
  CHECK(saved.exit_code == 1);
}

bool is_one_row_of_at_most(const Json& recipe, std::size_t logits) {
  return recipe["rows"].size() == 1 && recipe.value("height", 1) == 1 &&
         recipe["rows"][0].contains("values") && recipe["rows"][0]["values"].size() <= logits;
}

}  // namespace

TEST_ON_BOTH_DEVICES(builtin, "The bundled kernels pass the corpus and generated cases") {
  Scratch scratch;
  const Ran ran = scratch.warpsift({"check", "--device", device, "--cases", "400"});
  CHECK(ran.exit_code == 0);
  for (const Op& op : all_ops()) {
    CHECK(std::ranges::count(ran.report.entries, op.spec.name, &EntryReport::name) ==
          (op.spec.defaults.schema ? 0 : 1));
  }
  for (const EntryReport& entry : ran.report.entries) {
    INFO(entry.name);
    CHECK(entry.tally.cases >= 400);
    CHECK(entry.tally.declined == 0);
  }
}

TEST_ON_BOTH_DEVICES(greedy_tie, "greedy-tie shrinks to one row of two logits") {
  require_found("greedy-tie", device, [](const Json& recipe) { return is_one_row_of_at_most(recipe, 2); });
}

TEST_ON_BOTH_DEVICES(pivot_fallback, "pivot-fallback shrinks to one row of at most 16 logits") {
  require_found("pivot-fallback", device,
                [](const Json& recipe) { return is_one_row_of_at_most(recipe, 16); });
}

TEST_ON_BOTH_DEVICES(ep1_padding, "ep1-padding shrinks to at most two rows") {
  require_found("ep1-padding", device, [](const Json& recipe) { return recipe["tokens"] <= 2; });
}

TEST_ON_BOTH_DEVICES(inherited_block,
                     "inherited-block-rewrite shrinks to two requests in at most five steps") {
  require_found("inherited-block-rewrite", device, [](const Json& recipe) {
    return recipe["requests"].size() == 2 && recipe["history"].size() <= 5;
  });
}
