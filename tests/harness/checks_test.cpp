// Each check against a kernel that breaks it.
#include "generators/sampler/common/recipe.hpp"
#include "harness/run/cases.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;

namespace {

Case case_of(const Ran& ran, const Finding& finding) { return load_case(ran.out / finding.case_file); }

sampler::Recipe recipe_of(const Case& value) { return std::any_cast<sampler::Recipe>(value.recipe); }

/// The bug must give this one finding, and its replay command must show it again. Returns its case.
Case require_finding(const std::string& device, const std::string& bug, Check check, const std::string& rule,
                     Words more = {"--cases", "400"}) {
  INFO(bug);
  Scratch scratch;
  const Ran ran = scratch.search("check", broken_plugin(), device, std::move(more), bug);
  INFO(ran.output);
  REQUIRE(ran.exit_code == 1);
  REQUIRE(ran.report.findings.size() == 1);
  const Finding& finding = ran.report.findings[0];
  CHECK(name_of(finding.failure.check) == name_of(check));
  if (!rule.empty()) CHECK(finding.failure.rule == rule);
  CHECK(finding.count == ran.report.total().failed);

  const Ran replayed = scratch.shell("BUGS=" + bug + " " + finding.replay);
  CHECK(replayed.exit_code == 1);
  CHECK(replayed.says(finding.id));
  CHECK(scratch.shell(finding.replay).exit_code == 0);
  return case_of(ran, finding);
}

void require_smallest(const Case& value, int64_t rows, int64_t vocab) {
  CHECK(recipe_of(value).height == rows);
  CHECK(recipe_of(value).vocab == vocab);
}

}  // namespace

TEST_ON_BOTH_DEVICES(clean, "The test kernel without a bug is clean") {
  const Ran ran = Scratch().search("check", broken_plugin(), device);
  CHECK(ran.exit_code == 0);
  CHECK(ran.report.total().cases == 1000);
  CHECK(ran.report.device.kind == device);
}

TEST_ON_BOTH_DEVICES(oracle, "The oracle check sees a split tie") {
  require_smallest(require_finding(device, "splits-ties", Check::oracle, ""), 1, 2);
}

TEST_ON_BOTH_DEVICES(memory, "The memory check sees stray writes and unwritten outputs") {
  require_smallest(require_finding(device, "writes-past-end", Check::memory, "out-of-bounds"), 1, 5);
  require_smallest(require_finding(device, "writes-gap", Check::memory, "out-of-bounds"), 2, 5);
  require_smallest(require_finding(device, "changes-input", Check::memory, "input-changed"), 1, 5);
  require_smallest(require_finding(device, "skips-last", Check::memory, "unwritten"), 1, 5);
}

TEST_ON_BOTH_DEVICES(wild_read, "The memory check sees a wild read") {
  require_smallest(require_finding(device, "reads-far-away", Check::memory, "out-of-bounds", {"--fail-fast"}),
                   1, 5);
}

TEST_ON_BOTH_DEVICES(padding, "The padding check sees garbage reach a real row") {
  const Case value = require_finding(device, "reads-padding", Check::padding, "padding-leak", {});
  CHECK(recipe_of(value).height == 2);
  CHECK(recipe_of(value).real_rows == 1);
}

TEST_ON_BOTH_DEVICES(graph, "The graph check sees a frozen count and a wait during capture") {
  const Case frozen = require_finding(device, "freezes-count", Check::graph, "replay");
  REQUIRE(frozen.steps.size() == 2);
  CHECK(frozen.steps[1].action == Action::replay);
  CHECK(require_finding(device, "syncs", Check::graph, "capture").steps.size() == 1);
}

TEST_ON_BOTH_DEVICES(error, "The error check sees a refusal and a failed launch") {
  require_smallest(require_finding(device, "refuses", Check::error, "refused"), 1, 5);
  require_smallest(require_finding(device, "overfills-block", Check::error, "refused"), 1, 5);
}

TEST_ON_BOTH_DEVICES(crash, "A crash of the launcher is a minimised finding") {
  require_smallest(require_finding(device, "aborts", Check::crash, "process-died", {"--cases", "6"}), 1, 5);
}

TEST_ON_BOTH_DEVICES(trap, "A trap in the kernel is a minimised finding") {
  require_smallest(require_finding(device, "traps", Check::crash, "device-trap", {"--fail-fast"}), 1, 5);
}

TEST_ON_BOTH_DEVICES(hang, "A launcher that never returns is a minimised finding") {
  const Words quick{"--cases", "4", "--timeout", "500ms"};
  require_smallest(require_finding(device, "sleeps", Check::hang, "no-return", quick), 1, 5);
}

TEST_CASE("A kernel that never ends is a minimised finding on the emulator") {
  // The step budget ends the kernel long before this timeout, except under the sanitizers.
  const Words flags{"--cases", "4", "--timeout", "10s"};
  require_smallest(require_finding("cpu", "spins", Check::hang, "no-return", flags), 1, 5);
}

TEST_CASE("The race check sees a missing barrier") {
  require_finding("cpu", "races", Check::race, "shared-memory");
}

TEST_CASE("A failure that needs an earlier case is saved with it") {
  const Case value =
      require_finding("cpu", "remembers", Check::history, "", {"--cases", "60", "--jobs", "1"});
  REQUIRE(value.after.size() == 1);
  CHECK(recipe_of(value.after[0]).vocab == 21);
  require_smallest(value, 1, 1);
}

TEST_ON_BOTH_DEVICES(burst, "The history check sees the third launch of a burst go wrong") {
  const Case value =
      require_finding(device, "tires", Check::history, "burst", {"--contract", "workspace=garbage"});
  REQUIRE(value.steps.size() == 1);
  CHECK(value.steps[0].launches == 3);
}

TEST_ON_BOTH_DEVICES(fresh_burst, "A burst gets a zeroed workspace for each launch") {
  const Ran ran =
      Scratch().search("check", broken_plugin(), device, {"--contract", "workspace=zeroed"}, "tires");
  CHECK(ran.exit_code == 0);
}

TEST_ON_BOTH_DEVICES(stale,
                     "The history check sees a kernel trust what an earlier launch left in its workspace") {
  const Case value = require_finding(device, "caches-k", Check::history, "stale-workspace",
                                     {"--contract", "workspace=garbage"});
  REQUIRE(value.steps.size() == 2);
  CHECK(value.steps[1].keeps_workspace);
}

TEST_CASE("A failure that comes and goes is reported with its rate") {
  Scratch scratch;
  const Ran ran = scratch.search("check", broken_plugin(), "cpu",
                                 {"--cases", "50", "--contract", "repeatable=false", "--contract",
                                  "capturable=false", "--contract", "arguments=top_k,real_rows"},
                                 "flickers");
  REQUIRE(ran.exit_code == 1);
  const auto flaky = [](const Finding& finding) {
    return finding.reproduced > 0 && finding.reproduced < finding.attempts;
  };
  const auto finding = std::ranges::find_if(ran.report.findings, flaky);
  REQUIRE(finding != ran.report.findings.end());
  CHECK(scratch.shell("BUGS=flickers " + finding->replay).exit_code == 1);
}

TEST_CASE("Time spent in a compiler is no hang") {
  const Ran ran =
      Scratch().search("check", broken_plugin(), "cpu", {"--cases", "5", "--timeout", "700ms"}, "compiles");
  CHECK(ran.exit_code == 0);
  CHECK(ran.report.total().cases == 5);
}

TEST_CASE("Declined cases and a lack of memory are counted and never blamed on the kernel") {
  Scratch scratch;
  const Ran declined = scratch.search("check", broken_plugin(), "cpu", {"--cases", "100"}, "declines%5");
  CHECK(declined.exit_code == 0);
  CHECK(declined.report.total().declined > 0);
  CHECK(declined.report.total().declined + declined.report.total().cases == 100);

  const Ran none_ran = scratch.search("check", broken_plugin(), "cpu",
                                      {"--cases", "20", "--contract", "limits.vocab.min=5"}, "lacks-memory");
  CHECK(none_ran.exit_code == 3);
  CHECK(none_ran.report.total().not_runnable == 20);
  CHECK(none_ran.says("out of memory"));
}

TEST_CASE("Two bugs in one entry point get their own ids, alone and together") {
  Scratch scratch;
  const auto ids = [&](const std::string& bugs) {
    std::set<std::string> found;
    for (const Finding& finding : scratch.search("check", broken_plugin(), "cpu", {}, bugs).report.findings)
      found.insert(finding.id);
    return found;
  };
  const std::set<std::string> ties = ids("splits-ties");
  const std::set<std::string> stride = ids("ignores-stride");
  const std::set<std::string> both = ids("splits-ties,ignores-stride");
  REQUIRE(ties.size() == 1);
  REQUIRE(!stride.empty());
  CHECK(!stride.contains(*ties.begin()));
  CHECK(both.contains(*ties.begin()));
  CHECK(std::ranges::any_of(stride, [&](const std::string& id) { return both.contains(id); }));
}
