#include "model/run_verdict.hpp"

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

#include "harness/supervisor/verdict/rates.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "reports/html/page.hpp"
#include "reports/junit.hpp"
#include "reports/markdown.hpp"
#include "tests/catch.hpp"

using namespace warpsift;

namespace {

/// Runs a property on 2,000 inputs from a fixed seed.
void require_property(const std::function<void()>& property, int inputs = 2000) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = inputs;
  rc::detail::TestListenerAdapter quiet;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params, quiet);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  INFO(message.str());
  REQUIRE(result.is<rc::detail::SuccessResult>());
}

int below(int end) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, end)); }
bool rarely() { return below(8) == 7; }

/// What can become of a planned case.
enum class Fate {
  passed,
  undecided,
  accepted,
  shared,
  blocking,
  unexplained,
  declined,
  not_runnable,
  timed_out,
  not_run
};
constexpr int fates = 10;

/// A run of one or two entry points, from which a report follows.
struct Story {
  Report settings;
  std::vector<std::vector<Fate>> cases;
};

void add_failure(Report& report, EntryReport& entry, Fate fate) {
  entry.tally.add(Outcome::failed);
  if (fate == Fate::unexplained) return;
  Finding finding{.id = entry.name + std::to_string(report.findings.size()), .entry = entry.name, .count = 1};
  finding.accepted = fate == Fate::accepted ? "tracked" : "";
  finding.status = fate == Fate::shared ? Status::still_failing : Status::none;
  report.findings.push_back(finding);
}

Report report_of(const Story& story) {
  Report report = story.settings;
  for (const std::vector<Fate>& cases : story.cases) {
    EntryReport entry{.name = "entry" + std::to_string(report.entries.size())};
    entry.planned = report.command == "check" ? std::ssize(cases) : 0;
    for (const Fate fate : cases) {
      if (fate == Fate::passed || fate == Fate::timed_out) entry.tally.add(Outcome::passed);
      if (fate == Fate::timed_out) ++entry.tally.timeouts;
      if (fate == Fate::undecided) entry.tally.add(Outcome::undecided);
      if (fate == Fate::declined) entry.tally.add(Outcome::declined);
      if (fate == Fate::not_runnable) entry.tally.add(Outcome::not_runnable);
      if (fate >= Fate::accepted && fate <= Fate::unexplained) add_failure(report, entry, fate);
    }
    report.entries.push_back(entry);
  }
  return report;
}

Story draw_story() {
  Story story;
  Report& report = story.settings;
  report.command = *rc::gen::element<std::string>("check", "fuzz", "merge");
  report.interrupted = rarely();
  report.allow_skip = rarely();
  report.fail_fast = rarely();
  if (rarely()) report.errors = {"the worker would not start"};
  if (rarely()) report.bad_files = {"a.json: not JSON"};
  if (rarely()) report.former_findings = {{.id = "old", .entry = "entry0", .status = Status::not_retested}};
  if (rarely()) {
    report.baseline = {.expect_fix = below(2) == 1, .fixed = below(2), .allow_narrowing = below(2) == 1};
    if (below(2) == 1) report.baseline->lost = {"entry0: the contract lost vocab over 256"};
  }
  story.cases.resize(1 + below(2));
  for (std::vector<Fate>& cases : story.cases) {
    cases.resize(1 + below(6));
    for (Fate& fate : cases) fate = below(2) == 0 ? Fate::passed : static_cast<Fate>(below(fates));
  }
  return story;
}

int exit_code(const Story& story) { return verdict_of(report_of(story)).exit_code(); }

Story all_passed(const char* command) { return {{.command = command}, {std::vector(10, Fate::passed)}}; }

}  // namespace

TEST_CASE("Turning a passed case into anything else never makes a red run green") {
  require_property([] {
    Story story = draw_story();
    story.cases[0][0] = Fate::passed;
    const int before = exit_code(story);
    story.cases[0][0] = static_cast<Fate>(below(fates));
    RC_ASSERT(before == exit_clean || exit_code(story) != exit_clean);
  });
}

TEST_CASE("A green run has judged its cases, and every failure in it has an excuse") {
  int green = 0;
  require_property([&] {
    const Story story = draw_story();
    if (exit_code(story) != exit_clean) return;
    ++green;
    const Report report = report_of(story);
    RC_ASSERT(report.errors.empty() && report.bad_files.empty() && report.former_findings.empty());
    RC_ASSERT(!report.baseline || report.baseline->lost.empty() || report.baseline->allow_narrowing);
    RC_ASSERT(report.total().cases > 0);
    for (const std::vector<Fate>& cases : story.cases) {
      const auto count = [&](Fate fate) { return std::ranges::count(cases, fate); };
      RC_ASSERT(count(Fate::blocking) == 0);
      RC_ASSERT(report.allow_skip ||
                (count(Fate::not_runnable) == 0 && 2 * count(Fate::declined) <= std::ssize(cases)));
      if (report.allow_skip && count(Fate::declined) + count(Fate::not_runnable) == std::ssize(cases))
        continue;
      RC_ASSERT(count(Fate::unexplained) == 0);
      RC_ASSERT(report.command != "check" || count(Fate::not_run) == 0);
    }
  });
  REQUIRE(green > 100);
}

TEST_CASE("A finding that blocks is exit 1, whatever else happened and whatever the flags allow") {
  require_property([] {
    Story story = draw_story();
    story.cases[0][0] = Fate::blocking;
    RC_ASSERT(exit_code(story) == exit_findings);
  });
}

TEST_CASE("Every format, and the report when it is read again, has the verdict of the exit code") {
  require_property(
      [] {
        const Report report = report_of(draw_story());
        const int code = verdict_of(report).exit_code();
        const Json json = json_of(report);
        RC_ASSERT(json["verdict"]["exit_code"].get<int>() == code);
        RC_ASSERT(json_of(parse_as<Report>(json, "report")) == json);
        const auto has = [](const std::string& text, const char* part) {
          return text.find(part) != std::string::npos;
        };
        RC_ASSERT(has(junit_xml(report), R"(failures="0" errors="0")") == (code == exit_clean));
        RC_ASSERT(has(markdown_summary(report), "✅") == (code == exit_clean));
        RC_ASSERT(has(html_page(report), R"(<h1 class="green")") == (code == exit_clean));
      },
      300);
}

TEST_CASE("Each outcome of one case among passing ones gives its own exit code") {
  const std::map<Fate, int> expected{{Fate::undecided, 0},    {Fate::accepted, 0},    {Fate::shared, 0},
                                     {Fate::blocking, 1},     {Fate::unexplained, 3}, {Fate::declined, 0},
                                     {Fate::not_runnable, 3}, {Fate::timed_out, 0},   {Fate::not_run, 3}};
  for (const auto& [fate, code] : expected) {
    Story story = all_passed("check");
    story.cases[0][0] = fate;
    CHECK(exit_code(story) == code);
    story.settings.allow_skip = true;
    CHECK(exit_code(story) == (fate == Fate::not_runnable ? 0 : code));
  }
}

TEST_CASE("An open finding that was not retested keeps a night from being green, unless it was left out") {
  Story story = all_passed("fuzz");
  story.settings.former_findings = {{.id = "old", .entry = "other", .status = Status::not_retested}};
  story.settings.allow_skip = true;
  CHECK(exit_code(story) == exit_cannot_run);
  story.settings.deselected = {"other"};
  CHECK(exit_code(story) == exit_clean);
}

TEST_CASE("A rate is clearly higher only when chance does not explain it") {
  CHECK(clearly_higher({300, 1000}, {10, 1000}));
  CHECK(clearly_higher({25, 1000}, {0, 1000}));
  CHECK(!clearly_higher({10, 1000}, {300, 1000}));
  CHECK(!clearly_higher({20, 1000}, {10, 1000}));
  CHECK(!clearly_higher({1, 1}, {0, 1}));
  CHECK(!clearly_higher({5, 5}, {0, 0}));
}
