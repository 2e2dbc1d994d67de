#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/target/target.hpp"

namespace warpsift {

/// The fuzzer's inputs that reached something new: kept in the corpus, and shared between workers.
///
/// They lie in seeds/TARGET/DEVICE/ENTRY/, each as its case with the fuzzer's bytes beside it. A run with
/// overrides or a size range of its own reaches other things, so it adds a digest of them to DEVICE.
class SeedPool {
 public:
  /// Loads the seeds of earlier runs, and gives the plan's entry points the corpus's other cases to vary.
  SeedPool(Target& target, const std::filesystem::path& corpus, std::vector<std::string>& bad_files);

  /// The seeds from position `cursor` on, which moves to the end. Those that `job` found itself are left out.
  std::vector<Seed> take(std::size_t& cursor, int job = -1);

  /// Keeps a seed if it reached something that no other has.
  void offer(const Seed& seed, int job);

  /// If a case that did not pass is a seed, hands it out no more in this run, and never prunes it.
  void set_aside(const Origin& origin);

  /// Once a worker has tried all seeds of the entry point: deletes the earlier ones that added nothing.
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
  std::map<std::pair<int64_t, std::string>, std::size_t> places_;  // In `seeds_`.
  std::set<std::pair<int64_t, int64_t>> reached_;
};

}  // namespace warpsift
