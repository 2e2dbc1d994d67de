// The subcommands of a nightly job.
#include <random>

#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"

namespace warpsift {
namespace {

void declare_fuzz(const AddSubcommand& add) {
  Subcommand& command = add("fuzz", "Search with libFuzzer for as long as you like",
                            "  warpsift fuzz --target flashinfer --time 8h --corpus nightly");
  Settings& settings = command.settings();
  add_search_flags(command);
  command.duration("--time", settings.time, "How long, such as 90s, 20m or 8h (default 60s)");
  command.toggle("--no-feedback", settings.blind, "Draw every case afresh, to measure what guidance adds");
  command.toggle("--sanitize", settings.sanitize, "Also run cases with new coverage under compute-sanitizer");
  add_corpus_flag(command, "Where seeds and open findings are kept and resumed (default OUT/corpus)");
  command.runs([&] {
    if (!command.given("--seed")) settings.seed = std::random_device()();
    return report_on(settings, [&] { return fuzz(settings); });
  });
}

}  // namespace

void declare_fuzzing(const AddSubcommand& add) { declare_fuzz(add); }

}  // namespace warpsift
