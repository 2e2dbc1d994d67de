// The subcommands of a nightly job.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <cstdio>
#include <random>

#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/names.hpp"
#include "reports/publish.hpp"

namespace warpsift {
namespace {

void set_shard(NightOptions& night, const std::string& text) {
  int index = 0;
  int count = 0;
  char more = 0;
  if (std::sscanf(text.c_str(), "%5d/%5d%c", &index, &count, &more) != 2 || index < 1 || index > count ||
      count > most_shards) {
    throw InputError(fmt::format("\"{}\" is not I/N with I from 1 to N, such as 2/8", text));
  }
  night.shard_index = index;
  night.shard_count = count;
}

void set_feedback(std::vector<Feedback>& feedback, const std::string& text) {
  feedback.clear();
  for (const std::string& name :
       boost::tokenizer<boost::char_separator<char>>(text, boost::char_separator<char>(", "))) {
    const std::optional<Feedback> source = value_named<Feedback>(name);
    if (!source)
      throw InputError(fmt::format("\"{}\" is not one of {}", name, fmt::join(enum_names<Feedback>, ", ")));
    feedback.push_back(*source);
  }
}

void declare_fuzz(const AddSubcommand& add) {
  Subcommand& command = add("fuzz", "Search for bugs with libFuzzer, for as long as you like",
                            "  warpsift fuzz --target flashinfer --time 8h --corpus nightly");
  auto& options = command.options<FuzzOptions>();
  CampaignOptions& campaign = options.campaign;
  add_search_flags(command, options.run, options.triage, campaign.fail_fast);
  command.duration("--time", campaign.time, "How long to search, such as 90s, 20m or 8h (default 60s)");
  command.number("--max-cases", campaign.max_cases, 1, INT64_MAX,
                 "Stop before the time is up once this many cases have run");
  command.parsed(
      "--feedback", "LIST", [&](const std::string& text) { set_feedback(campaign.feedback, text); },
      "The sources of feedback that guide the search, separated by commas: oracle, edges, branches, "
      "comparisons (default all)");
  bool& unguided = command.variable<bool>();
  command.toggle("--no-feedback", unguided, "Turn off all feedback, to measure what it adds to the search");
  command.toggle("--sanitize", campaign.sanitize,
                 "Also run each case that reaches new coverage under compute-sanitizer, which needs a GPU");
  add_corpus_flag(
      command, options.corpus,
      "The folder that keeps seeds and open findings from one run to the next (default OUT/corpus)");
  command.parsed(
      "--shard", "I/N", [&](const std::string& text) { set_shard(options.night, text); },
      "Run as shard I of N, counting from 1, with a seed of its own; `merge` joins the shards' results");
  command.text(
      "--night", "NAME", options.night.name,
      "A name that all shards of one night share, so that `merge` can tell them from another night's");
  command.clears([&] { withdraw_report(fuzz_report_folder(options.run.report.out, options.night)); });
  command.runs([&] {
    if (!command.given("--seed")) options.run.cases.seed = std::random_device()();
    if (unguided) campaign.feedback.clear();
    make_out_folder(options.run.report.out);
    return fuzz(command.invocation(), options);
  });
}

void declare_merge(const AddSubcommand& add) {
  Subcommand& command = add("merge", "Join the reports and corpora of a night's shards",
                            "  warpsift merge nights/1042 --corpus nightly --out morning");
  auto& options = command.options<MergeOptions>();
  command.argument("DIR", options.folders,
                   "The folder of a shard, or a folder that holds several shards' folders");
  add_out_flag(command, options.out, "The folder that receives the joined report (default warpsift-out)");
  add_corpus_flag(
      command, options.corpus,
      "The corpus that keeps the history of findings and receives the shards' cases (default OUT/corpus)");
  command.clears([&] {
    // A shard's report in `--out` is an input. It is left alone, and `merge` then refuses to replace it.
    const auto holds_out = [&](const std::string& folder) {
      return is_inside(std::filesystem::weakly_canonical(options.out),
                       std::filesystem::weakly_canonical(folder));
    };
    if (command_of_report(options.out) != "fuzz" || std::ranges::none_of(options.folders, holds_out))
      withdraw_report(options.out);
  });
  command.runs([&] {
    make_out_folder(options.out);
    return merge(command.invocation(), options);
  });
}

}  // namespace

void declare_fuzzing(const AddSubcommand& add) {
  declare_fuzz(add);
  declare_merge(add);
}

}  // namespace warpsift
