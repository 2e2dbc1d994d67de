#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace warpsift {

/// One (name, bucket) pair of a judge's.
struct Noted {
  std::string name;
  int64_t bucket = 0;
  bool counted = false;  ///< The bucket is the least count of a magnitude.
};

/// Keeps each pair that is noted for the first time, until it is taken.
class SituationLog {
 public:
  /// `key` is the pair's hash.
  void add(uint64_t key, std::string_view name, int64_t bucket, bool counted) {
    if (seen_.insert(key).second) fresh_.push_back({std::string(name), bucket, counted});
  }

  std::vector<Noted> take() { return std::exchange(fresh_, {}); }

 private:
  std::unordered_set<uint64_t> seen_;
  std::vector<Noted> fresh_;
};

}  // namespace warpsift
