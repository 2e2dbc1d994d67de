// What version 1 stored, in tests/releases/1. Those files never change.
#include <fmt/format.h>

#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/target/description.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"
#include "tests/catch.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;

namespace {

std::filesystem::path version_1() { return std::filesystem::path(RELEASES) / "1"; }

}  // namespace

TEST_CASE("Cases of version 1 expand to the same bits under its contracts") {
  const Description description =
      read_description({.description = read_file(version_1() / "description.json")}, "version 1");
  std::vector<std::string> bad_files;
  std::string digests;
  Call call;
  for (const auto& [file, value] : load_cases(version_1() / "cases", bad_files)) {
    for (const DescribedEntry& described : description.entries) {
      const Entry& entry = described.entry;
      if (entry.op->spec.name != value.op || entry.op->expand == nullptr || outside(value, entry.contract))
        continue;
      digests += fmt::format("{}\t{}", file.stem().string(), entry.name);
      for (const Step& step : value.steps) {
        call.clear();
        entry.op->expand(recipe_at(value, step, entry.contract), entry.contract, call);
        digests += fmt::format("\t{:016x}", call.digest());
      }
      digests += '\n';
    }
  }
  CHECK(bad_files.empty());
  CHECK(digests == read_file(version_1() / "digests.tsv"));
}

TEST_CASE("Cases of version 1 pass on the bundled kernels") {
  const Ran ran = Scratch().warpsift({"replay", version_1() / "cases", "--device", "cpu"});
  CHECK(ran.exit_code == 0);
  CHECK(ran.report.total().cases >= 60);
}

TEST_CASE("A report of version 1 opens whole and replays") {
  const Json stored = read_json(version_1() / "report/report.json");
  const Json again = json_of(parse_as<Report>(stored, "report"));
  for (const Json& change : Json::diff(stored, again)) CHECK(change["op"] == "add");
  const Ran ran = Scratch().warpsift({"replay", version_1() / "report", "--device", "cpu"});
  REQUIRE(ran.report.findings.size() == 1);
  CHECK(stored["findings"][0]["id"] == ran.report.findings[0].id);
}

TEST_CASE("A corpus of version 1 keeps its history and its accepted finding") {
  Scratch scratch;
  std::filesystem::copy(version_1() / "corpus", scratch / "corpus", std::filesystem::copy_options::recursive);
  const Ran ran = scratch.warpsift(
      {"fuzz", "--target", "fault:greedy-tie", "--device", "cpu", "--corpus", "corpus", "--time", "10ms"});
  CHECK(ran.report.bad_files.empty());
  const auto known = std::ranges::find(ran.report.findings, Status::known, &Finding::status);
  REQUIRE(known != ran.report.findings.end());
  CHECK(known->accepted == "Known");
}

TEST_CASE("A plugin built on the header of version 1 is judged") {
  const std::string plugin = build_folder() / "tests/lib/version_1.so";
  const std::string check = shell_command({program(), "check", "--target", plugin, "--cases", "50"});
  CHECK(Scratch().shell(check).exit_code == 0);
  CHECK(Scratch().shell("WRONG=1 " + check).exit_code == 1);
}
