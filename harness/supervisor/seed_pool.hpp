#pragma once

#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/session.hpp"

namespace warpsift {

/// The fuzzer's inputs that reached something new: kept in the corpus, and shared between workers.
///
/// They lie in seeds/TARGET/DEVICE/ENTRY/, each as its case with the fuzzer's bytes beside it.
class SeedPool {
 public:
  /// Loads the seeds of earlier runs, and gives the plan's entry points the corpus's other cases to vary.
  SeedPool(Session& session, const std::filesystem::path& corpus);

  /// The seeds from position `cursor` on, which moves to the end. Those that `job` found itself are left out.
  std::vector<Seed> take(std::size_t& cursor, int job = -1);

  /// Keeps a seed if it reached something that no other has.
  void offer(const Seed& seed, int job);

  /// How many situations and branches have been reached.
  std::size_t reached();

 private:
  struct Kept {
    Seed seed;
    int job;
  };

  std::filesystem::path folder_of(std::size_t entry) const;

  Session& session_;
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::vector<Kept> seeds_;
  std::set<std::pair<int64_t, std::string>> stored_;
  std::set<std::pair<int64_t, int64_t>> reached_;
};

}  // namespace warpsift
