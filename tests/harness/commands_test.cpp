// The command line as people and scripts use it.
#include <fmt/format.h>

#include "harness/run/cases.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;
namespace fs = std::filesystem;

namespace {

constexpr const char* tied_case = R"({"format": 1, "op": "sampler.filter",
  "recipe": {"vocab": 6, "rows": [{"values": [0, 5, 1, 5, 2, 3], "top_k": 1}, {"values": [1, 2, 3, 4, 5, 6]}]}})";

std::string warpsift_command(Words words) {
  words.insert(words.begin(), program());
  return shell_command(words);
}

}  // namespace

TEST_CASE("check gives the same cases and findings whatever the number of workers") {
  Scratch scratch;
  const auto with_jobs = [&](const std::string& jobs) {
    const Ran ran =
        scratch.search("check", broken_plugin(), "cpu",
                       {"--jobs", jobs, "--verdicts", jobs, "--cases", "300"}, "splits-ties,ignores-stride");
    std::string summary = read_file(scratch / jobs);
    REQUIRE(ran.report.findings.size() >= 2);
    for (const Finding& finding : ran.report.findings) {
      summary += fmt::format("{} {} {}", finding.id, finding.count, read_file(ran.out / finding.case_file));
    }
    return summary;
  };
  CHECK(with_jobs("1") == with_jobs("3"));
}

TEST_CASE("check goes on after crashes and ends early only when they abound") {
  Scratch scratch;
  const Ran few = scratch.search("check", broken_plugin(), "cpu", {"--cases", "40"}, "aborts");
  CHECK(few.report.total().cases == 40);
  CHECK(few.report.total().failed > 1);
  CHECK(few.report.total().failed < 40);

  const Ran many = scratch.search("check", broken_plugin(), "cpu", {"--cases", "5000"}, "aborts");
  CHECK(many.exit_code == 1);
  CHECK(many.report.total().failed == 100);
  CHECK(many.says("stopped after"));
}

TEST_CASE("fuzz ends at --max-cases or --time, whichever comes first") {
  const auto fuzz = [](const std::string& cases, const std::string& time) {
    const Ran ran = Scratch().search("fuzz", broken_plugin(), "cpu", {"--max-cases", cases, "--time", time});
    REQUIRE(ran.exit_code == 0);
    CHECK(!ran.report.interrupted);
    return ran.report.total().cases;
  };
  CHECK(fuzz("500", "1d") >= 500);
  CHECK(fuzz("1000000000", "200ms") < 1'000'000'000);
}

TEST_CASE("fuzz --fail-fast reports a failure that comes in after --max-cases is reached") {
  // Which worker is heard first is a race, so it takes many runs to meet that order.
  for (int seed = 1; seed <= 40; ++seed) {
    const Words flags{"--fail-fast", "--max-cases", "1", "--jobs", "4", "--seed", std::to_string(seed)};
    const Ran ran = Scratch().search("fuzz", broken_plugin(), "cpu", flags, "refuses");
    REQUIRE(ran.exit_code == (ran.report.total().failed > 0 ? 1 : 0));
  }
}

TEST_CASE("fuzz goes on after crashes") {
  const Words flags{"--max-cases", "60", "--time", "4m", "--seed", "1", "--jobs", "1"};
  const Ran ran = Scratch().search("fuzz", broken_plugin(), "cpu", flags, "aborts");
  REQUIRE(ran.report.findings.size() == 1);
  CHECK(ran.report.findings[0].count > 1);
  CHECK(ran.report.total().cases > ran.report.total().failed);
}

TEST_CASE("fuzz keeps seeds and findings apart, and neither turns check red") {
  Scratch scratch;
  const Words target{"--target", broken_plugin(), "--device", "cpu", "--corpus", "nightly"};
  const auto run = [&](Words words) {
    words.insert(words.end(), target.begin(), target.end());
    return scratch.warpsift(words, "splits-ties");
  };
  const Ran night = run({"fuzz", "--max-cases", "500", "--time", "4m", "--seed", "1"});
  REQUIRE(night.report.findings.size() == 1);
  CHECK(exists(scratch / "nightly/findings" / (night.report.findings[0].id + ".json")));

  std::vector<std::string> bad_files;
  const std::size_t seeds = load_cases(scratch / "nightly/seeds", bad_files).size();
  CHECK(seeds > 10);
  CHECK(bad_files.empty());

  write_file(
      scratch / "nightly/plain.json",
      R"({"format": 1, "op": "sampler.filter", "recipe": {"vocab": 2, "rows": [{"values": [1, 2]}]}})");
  const Ran gate = run({"check", "--cases", "0"});
  CHECK(gate.exit_code == 0);
  CHECK(gate.report.total().cases == 1);
  CHECK(load_cases(scratch / "nightly/seeds", bad_files).size() == seeds);
}

TEST_CASE("A signal ends fuzz with a whole report and no worker left") {
  Scratch scratch;
  const std::string fuzz =
      warpsift_command({"fuzz", "--target", scratch / "mine.so", "--device", "cpu", "--time", "1h"});
  fs::copy_file(broken_plugin(), scratch / "mine.so");
  const std::string started = fuzz + " & until [ -d warpsift-out/corpus/seeds ]; do sleep 0.05; done; ";
  const std::string no_worker =
      "for i in $(seq 200); do grep -qsF \"$PWD/mine.so\" /proc/[0-9]*/maps || exit 0; sleep 0.05; done; "
      "exit 1";

  REQUIRE(scratch.shell(started + "kill -TERM $!; wait $!").exit_code == 0);
  const auto report = parse_as<Report>(read_json(scratch / "warpsift-out/report.json"), "report");
  CHECK(report.interrupted);
  CHECK(report.total().cases > 0);

  fs::remove_all(scratch / "warpsift-out");
  CHECK(scratch
            .shell(started + "grep -qsF \"$PWD/mine.so\" /proc/[0-9]*/maps || exit 2; kill -KILL $!; " +
                   no_worker)
            .exit_code == 0);
}

TEST_CASE("replay takes a case, a folder or a report, and shrink minimises") {
  Scratch scratch;
  write_file(scratch / "cases/tie.json", tied_case);
  const auto on_broken = [&](const std::string& command, const std::string& path, const std::string& bugs) {
    return scratch.warpsift({command, path, "--target", broken_plugin(), "--device", "cpu"}, bugs);
  };
  CHECK(on_broken("replay", "cases/tie.json", "").exit_code == 0);
  CHECK(on_broken("replay", "cases", "splits-ties").exit_code == 1);

  const Ran shrunk = on_broken("shrink", "cases/tie.json", "splits-ties");
  REQUIRE(shrunk.report.findings.size() == 1);
  CHECK(read_json(shrunk.out / shrunk.report.findings[0].case_file)["recipe"]["vocab"] == 2);
  CHECK(read_file(scratch / "cases/tie.json") == tied_case);

  CHECK(on_broken("replay", shrunk.out / "report.json", "splits-ties").exit_code == 1);
  CHECK(on_broken("replay", shrunk.out / "report.json", "").exit_code == 0);
}

TEST_CASE("A report brings its bundled target along but cannot make replay load a file") {
  Scratch scratch;
  const Ran bundled = scratch.search("check", "fault:ep1-padding", "cpu", {"--fail-fast"});
  CHECK(scratch.warpsift({"replay", bundled.out / "report.json"}).exit_code == 1);
  CHECK(scratch.warpsift({"replay", bundled.out / "report.json", "--target", "builtin"}).exit_code == 0);

  const Ran plugin = scratch.search("check", broken_plugin(), "cpu", {"--fail-fast"}, "splits-ties");
  const Ran refused = scratch.warpsift({"replay", plugin.out / "report.json"}, "splits-ties");
  CHECK(refused.exit_code == 2);
  CHECK(refused.says("--target"));
}

TEST_CASE("One bad file in a corpus is named and the rest still run") {
  Scratch scratch;
  write_file(scratch / "corpus/good.json", std::string("\xEF\xBB\xBF") + tied_case + "\r\n");
  write_file(
      scratch / "corpus/typo.json",
      R"({"format": 1, "op": "sampler.filter", "recipe": {"vocab": 1, "rows": [{"values": [1], "topk": 1}]}})");
  const Ran ran = scratch.warpsift({"check", "--corpus", "corpus", "--cases", "0", "--op", "sampler.filter"});
  CHECK(ran.exit_code == 2);
  CHECK(ran.report.total().cases == 1);
  CHECK(ran.says(R"(corpus/typo.json: recipe.rows[0].topk: unknown key; did you mean "top_k"?)"));
}

TEST_CASE("Bad usage is exit 2 and says what to type") {
  Scratch scratch;
  const auto refused = [&](const Words& words, const std::string& message) {
    const Ran ran = scratch.shell(warpsift_command(words));
    CHECK((ran.exit_code == 2 && ran.says(message)));
  };
  refused({}, "Gate a change");
  refused({"check", "--op", "sampler.fitler"}, R"(did you mean "sampler.filter"?)");
  refused({"check", "--target", "fault:greedy-tye"}, R"(did you mean "fault:greedy-tie"?)");
  refused({"check", "--target", "absent.so"}, "absent.so: no such file");
  refused({"check", "--contract", "greedy=first"}, "greedy: \"first\" is unknown");
  refused({"check", "--contract", "greedi=first_argmax"}, R"(did you mean "greedy"?)");
  refused({"check", "--device", "gpu"}, "is not auto, cuda, cuda:N or cpu");
  refused({"fuzz", "--time", "soon"}, "--time");
  refused({"fuzz", "--max-cases", "0"}, "--max-cases");
  refused({"replay", "absent.json"}, "absent.json: No such file");
  refused({"new", "sampler"}, "is a family");
}

TEST_CASE("Without a GPU auto says that it took the CPU and cuda is exit 3") {
  Scratch scratch;
  const auto hidden = [&](const Words& words) {
    return scratch.shell("CUDA_VISIBLE_DEVICES= " + warpsift_command(words));
  };
  const Ran automatic = hidden({"check", "--cases", "1"});
  CHECK(automatic.exit_code == 0);
  CHECK(automatic.says("on cpu (PTX emulator)"));
  const Ran demanded = hidden({"check", "--device", "cuda"});
  CHECK(demanded.exit_code == 3);
  CHECK(demanded.says("--device cpu"));
}

TEST_CASE("No library is loaded from the working folder") {
  Scratch scratch;
  write_file(scratch / "libm.so.6", "not a library");
  CHECK(scratch.search("check", "builtin", "cpu", {"--cases", "1"}).exit_code == 0);
}

TEST_CASE("A file that is no plugin is exit 3") {
  Scratch scratch;
  write_file(scratch / "text.so", "not a library");
  const Ran ran = scratch.warpsift({"check", "--target", "text.so"});
  CHECK(ran.exit_code == 3);
  CHECK(ran.says("cannot load the plugin"));
}

TEST_CASE("probe prints the tie rule that a kernel follows, and --contract holds it to another") {
  Scratch scratch;
  const Words probe{"probe",        "--target",    broken_plugin(),
                    "--device=cpu", "--cases=100", "--max-elements=100"};
  CHECK(scratch.warpsift(probe).says(R"(top_k_ties="keep_all")"));
  CHECK(scratch.warpsift(probe, "splits-ties").says(R"(top_k_ties="lowest_index")"));
  CHECK(scratch.warpsift(probe, "skips-last").exit_code == 1);

  const Ran strict =
      scratch.search("check", broken_plugin(), "cpu", {"--contract", "greedy=first_argmax", "--fail-fast"});
  REQUIRE(strict.report.findings.size() == 1);
  CHECK(scratch.shell(strict.report.findings[0].replay).exit_code == 1);
}

TEST_CASE("list shows the ops, an op's arguments and a target's contracts") {
  Scratch scratch;
  const Ran overview = scratch.shell(warpsift_command({"list"}));
  for (const Op& op : all_ops()) CHECK(overview.says(std::string(op.spec.name)));
  CHECK(overview.says("fault:greedy-tie"));
  CHECK(scratch.shell(warpsift_command({"list", "--op", "sampler.sample"})).says("log_probs"));
  CHECK(scratch.shell(warpsift_command({"list", "--target", broken_plugin()})).says(R"("keep_all")"));
}
