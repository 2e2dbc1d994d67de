#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace warpsift {

/// A situation that a judge noted through `Features`.
struct NotedSituation {
  std::string name;
  int64_t bucket = 0;
  bool counted = false;  ///< It came from `note_count`, so the bucket is the low end of a range.
};

/// Collects the situations that have not been noted before.
class SituationLog {
 public:
  /// `key` is a hash of the name and the bucket.
  void add(uint64_t key, std::string_view name, int64_t bucket, bool counted) {
    if (seen_.insert(key).second) fresh_.push_back({std::string(name), bucket, counted});
  }

  std::vector<NotedSituation> take() { return std::exchange(fresh_, {}); }

 private:
  std::unordered_set<uint64_t> seen_;
  std::vector<NotedSituation> fresh_;
};

}  // namespace warpsift
