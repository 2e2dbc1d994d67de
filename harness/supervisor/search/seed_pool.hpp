#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/target/target.hpp"

namespace warpsift {

/// The fuzzer's inputs that reached new coverage. They are kept in the corpus and shared between workers.
///
/// Each is saved in seeds/TARGET/DEVICE/ENTRY/ as a case that also holds the fuzzer's bytes. A run with
/// overrides or with its own size range reaches other coverage, so it appends a digest of those options to
/// DEVICE.
class SeedPool {
 public:
  /// Loads the seeds of earlier runs, and gives the target the corpus's other cases as samples to vary.
  SeedPool(Target& target, const std::filesystem::path& corpus, std::vector<std::string>& bad_files);

  /// The seeds from position `cursor` on, except those that `job` found itself. `cursor` moves to the end.
  std::vector<Seed> take(std::size_t& cursor, int job = -1);

  /// Keeps a seed if it reached coverage that no other seed has.
  void offer(const Seed& seed, int job);

  /// Call it for a case that did not pass. If that case is a seed, it is not handed out again in this run,
  /// and is never pruned.
  void set_aside(const Origin& origin);

  /// Deletes the seeds of earlier runs that added no coverage. Call it once a worker has tried all seeds of
  /// the entry point.
  void prune(std::size_t entry);

  /// How many situations, signatures and branches have been reached.
  std::size_t reached();

 private:
  enum class State { unproven, borrowed, useful, set_aside, pruned };
  struct Kept {
    Seed seed;
    int job;
    State state;
  };

  std::filesystem::path file_of(const Seed& seed, const std::filesystem::path& folder) const;
  void save(const Seed& seed) const;

  const Target& target_;
  std::filesystem::path usual_folder_;
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::vector<Kept> seeds_;
  std::map<std::pair<int64_t, std::string>, std::size_t> places_;  // The index of each seed in `seeds_`.
  std::set<std::pair<int64_t, int64_t>> reached_;
};

}  // namespace warpsift
