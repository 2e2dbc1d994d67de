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

void set_shard(Settings& settings, const std::string& text) {
  int index = 0;
  int count = 0;
  char more = 0;
  if (std::sscanf(text.c_str(), "%5d/%5d%c", &index, &count, &more) != 2 || index < 1 || index > count ||
      count > most_shards) {
    throw InputError(fmt::format("\"{}\" is not I/N with I from 1 to N, such as 2/8", text));
  }
  settings.shard_index = index;
  settings.shard_count = count;
}

void set_feedback(Settings& settings, const std::string& text) {
  settings.feedback.clear();
  for (const std::string& name :
       boost::tokenizer<boost::char_separator<char>>(text, boost::char_separator<char>(", "))) {
    const std::optional<Feedback> source = value_named<Feedback>(name);
    if (!source)
      throw InputError(fmt::format("\"{}\" is not one of {}", name, fmt::join(enum_names<Feedback>, ", ")));
    settings.feedback.push_back(*source);
  }
}

void declare_fuzz(const AddSubcommand& add) {
  Subcommand& command = add("fuzz", "Search with libFuzzer for as long as you like",
                            "  warpsift fuzz --target flashinfer --time 8h --corpus nightly");
  Settings& settings = command.settings();
  add_search_flags(command);
  command.duration("--time", settings.time, "How long, such as 90s, 20m or 8h (default 60s)");
  command.number("--max-cases", settings.max_cases, 1, INT64_MAX,
                 "Stop sooner once this many cases have run");
  command.parsed(
      "--feedback", "LIST", [&](const std::string& text) { set_feedback(settings, text); },
      "Guide the search by these alone: oracle, edges, branches, comparisons (default all)");
  bool& unguided = command.variable<bool>();
  command.toggle("--no-feedback", unguided, "Draw every case afresh, to measure what guidance adds");
  command.toggle("--sanitize", settings.sanitize, "Also run cases with new coverage under compute-sanitizer");
  add_corpus_flag(command, "Where seeds and open findings are kept and resumed (default OUT/corpus)");
  command.parsed(
      "--shard", "I/N", [&](const std::string& text) { set_shard(settings, text); },
      "Run as shard I, from 1 to N, of a night that `merge` joins");
  command.text("--night", "NAME", settings.night,
               "A name that the shards of one night share, for `merge` to check");
  command.clears([&] { withdraw_report(folder_of_night(settings)); });
  command.runs([&] {
    if (!command.given("--seed")) settings.seed = std::random_device()();
    if (unguided) settings.feedback.clear();
    make_out_folder(settings);
    return night(settings);
  });
}

void declare_merge(const AddSubcommand& add) {
  Subcommand& command = add("merge", "Join the reports and corpora of a night's shards",
                            "  warpsift merge nights/1042 --corpus nightly --out morning");
  Settings& settings = command.settings();
  auto& folders = command.variable<std::vector<std::string>>();
  command.argument("DIR", folders, "A shard's folder, or one that holds several");
  add_out_flag(command, "The folder for the joined report (default warpsift-out)");
  add_corpus_flag(command,
                  "The corpus that keeps the history and takes the shards' own (default OUT/corpus)");
  command.clears([&] {
    // A shard's report there is an input, which `merge` refuses to replace.
    const auto holds_out = [&](const std::string& folder) {
      return is_inside(std::filesystem::weakly_canonical(settings.out),
                       std::filesystem::weakly_canonical(folder));
    };
    if (command_of_report(settings.out) != "fuzz" || std::ranges::none_of(folders, holds_out))
      withdraw_report(settings.out);
  });
  command.runs([&] {
    make_out_folder(settings);
    return merge(settings, {folders.begin(), folders.end()});
  });
}

}  // namespace

void declare_fuzzing(const AddSubcommand& add) {
  declare_fuzz(add);
  declare_merge(add);
}

}  // namespace warpsift
