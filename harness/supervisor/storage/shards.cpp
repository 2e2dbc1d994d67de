#include "harness/supervisor/storage/shards.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>

#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

constexpr const char* merged_marker = ".merged";
/// The longest time between the starts of one night's shards. Shards may queue for hours, whereas nights
/// begin a day apart.
constexpr std::chrono::hours widest_night{18};

int64_t shard_count(const Run& run) { return run.report.shards.empty() ? 0 : run.report.shards[0].count; }
std::string file_of(const Run& run) { return run.folder / "report.json"; }

std::chrono::seconds start_of(const Run& run) {
  std::tm time{};
  if (strptime(run.report.started.c_str(), "%Y-%m-%dT%H:%M:%SZ", &time) == nullptr)
    throw InputError(fmt::format("{}: started: \"{}\" is no time in UTC", file_of(run), run.report.started));
  return std::chrono::seconds(timegm(&time));
}

[[noreturn]] void refuse_as_stale(const Run& run, const std::string& cause) {
  throw InputError(
      fmt::format("{}: {}, so it is from another night. Remove it, or run all shards of a night with "
                  "the same --night NAME",
                  file_of(run), cause));
}

/// Compares a run with the latest one, which is the most likely to belong to the night that is being merged.
void require_same_night(const Run& run, const Run& latest) {
  const Report& ours = run.report;
  const Report& theirs = latest.report;
  const auto differs = [&](const char* key, const std::string& one, const std::string& other) {
    return one == other ? ""
                        : fmt::format(R"({}: is "{}", and "{}" in {})", key, one, other, file_of(latest));
  };
  if (const std::string cause = differs("target", ours.target, theirs.target); !cause.empty())
    throw InputError(fmt::format("{}: {}", file_of(run), cause));
  if (shard_count(run) != shard_count(latest)) {
    throw InputError(fmt::format("{}: shards: is one of {}, and {} one of {}", file_of(run), shard_count(run),
                                 file_of(latest), shard_count(latest)));
  }
  if (ours.night != theirs.night) refuse_as_stale(run, differs("night", ours.night, theirs.night));
  if (!ours.night.empty()) return;

  const auto overrides = [](const Report& report) {
    return fmt::to_string(fmt::join(report.overrides, " "));
  };
  for (const std::string& cause :
       {start_of(latest) - start_of(run) > widest_night ? differs("started", ours.started, theirs.started)
                                                        : "",
        differs("target_info.commit", ours.target_info.commit, theirs.target_info.commit),
        differs("target_info.version", ours.target_info.version, theirs.target_info.version),
        differs("overrides", overrides(ours), overrides(theirs))}) {
    if (!cause.empty()) refuse_as_stale(run, cause);
  }
}

}  // namespace

int64_t shard_index(const Run& run) { return run.report.shards.empty() ? 0 : run.report.shards[0].index; }

void require_one_night(std::span<const Run> runs, const std::filesystem::path& corpus) {
  const Run& latest = *std::ranges::max_element(runs, {}, [](const Run& run) { return run.report.started; });
  for (const Run& run : runs) require_same_night(run, latest);
  if (shard_count(latest) == 0) return;

  if (const auto twin = std::ranges::adjacent_find(runs, {}, shard_index); twin != runs.end()) {
    throw InputError(fmt::format("{}: shards: is shard {}, as {} is; one of them is from another night",
                                 file_of(twin[1]), shard_index(*twin), file_of(*twin)));
  }
  if (!latest.report.night.empty() || !exists(corpus / merged_marker)) return;
  const std::string merged = read_file(corpus / merged_marker);
  const auto was_merged = [&](const Run& run) {
    return merged.find(name_of_run(run) + '\n') != std::string::npos;
  };
  const auto old = std::ranges::find_if(runs, was_merged);
  const auto fresh = std::ranges::find_if_not(runs, was_merged);
  if (old != runs.end() && fresh != runs.end())
    refuse_as_stale(*old,
                    fmt::format("it was part of a whole night that was merged without {}", file_of(*fresh)));
}

void mark_merged(std::span<const Run> runs, const std::filesystem::path& corpus) {
  std::string names;
  for (const Run& run : runs) names += name_of_run(run) + '\n';
  write_file(corpus / merged_marker, names);
}

}  // namespace warpsift
