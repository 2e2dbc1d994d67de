#include "reports/junit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/names.hpp"
#include "reports/markup.hpp"
#include "reports/terminal.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift {
namespace {

BOOST_DEFINE_ENUM_CLASS(Result, passed, failure, error, skipped);

struct Test {
  std::string group;
  std::string name;  ///< The same in every run, since CI services follow a test by it.
  Result result;
  std::string message;
  std::string text;
};

Test test_of(const Report& report, const Finding& finding) {
  const std::string status = status_text(finding);
  const std::string message = status + (status.empty() ? "" : ": ") + finding.failure.summary;
  return {finding.entry,
          fmt::format("{}/{} {}", name_of(finding.failure.check), finding.failure.rule, finding.id),
          finding.blocks()                  ? Result::failure
          : finding.status == Status::fixed ? Result::passed
                                            : Result::skipped,
          message,
          message + '\n' + lines_of(finding_facts(report, {&finding})) + figures_text(finding.failure)};
}

std::vector<Test> tests_of(const Report& report) {
  std::vector<Test> tests;
  for (const Finding* finding : all_findings(report)) tests.push_back(test_of(report, *finding));
  for (const Reason& reason : verdict_of(report).reasons) {
    if (reason.cause == Cause::finding) continue;
    const std::string first_line = reason.text.substr(0, reason.text.find('\n'));
    const bool red = reason.cause == Cause::lost_coverage || reason.cause == Cause::no_fix;
    tests.push_back({"warpsift", fmt::format("{}: {}", label_of(reason.cause), first_line),
                     reason.waived ? Result::skipped
                     : red         ? Result::failure
                                   : Result::error,
                     first_line, reason.text});
  }
  for (const int64_t shard : report.missing_shards)
    tests.push_back({"warpsift", fmt::format("shard {}", shard), Result::skipped, "its report is missing"});
  for (const EntryReport& entry : report.entries) {
    const auto blocks_it = [&](const Finding& finding) {
      return finding.entry == entry.name && finding.blocks();
    };
    if (std::ranges::any_of(report.findings, blocks_it)) continue;
    const bool ran = entry.tally.cases > 0;
    tests.push_back({entry.name, "cases", ran ? Result::passed : Result::skipped,
                     entry.notes.empty() ? "no case ran" : entry.notes[0],
                     counted(entry.tally.cases, "case")});
  }
  return tests;
}

}  // namespace

std::string junit_xml(const Report& report) {
  const std::vector<Test> tests = tests_of(report);
  const auto counted_in = [&](Element element) {
    const auto count = [&](Result result) {
      return std::to_string(std::ranges::count(tests, result, &Test::result));
    };
    return element.set("name", fmt::format("warpsift {} {}", report.command, report.target))
        .set("tests", std::to_string(tests.size()))
        .set("failures", count(Result::failure))
        .set("errors", count(Result::error))
        .set("skipped", count(Result::skipped))
        .set("time", fmt::format("{:.3f}", report.seconds));
  };

  const Markup markup;
  const Element suite = counted_in(counted_in(markup.root().add("testsuites")).add("testsuite"));
  suite.set("timestamp", report.started).set("hostname", report.host);
  const Element properties = suite.add("properties");
  for (const Facts& facts : {scope_facts(report), run_facts(report)}) {
    for (const Fact& fact : facts) properties.add("property").set("name", fact.label).set("value", fact.text);
  }
  for (const Test& test : tests) {
    const std::string tag(test.result == Result::passed ? "system-out" : name_of(test.result));
    const Element result =
        suite.add("testcase").set("classname", test.group).set("name", test.name).add(tag.c_str(), test.text);
    if (test.result != Result::passed) result.set("message", test.message);
  }
  suite.add("system-out", headline(report) + '\n' + lines_of(scope_facts(report)) + lines_of(notes(report)) +
                              lines_of(left_out(report)));
  return markup.xml();
}

}  // namespace warpsift
