#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace warpsift {

class SituationLog;

/// A judge notes here the situations that it saw in a case, each as a name and a bucket number. The fuzzer
/// keeps a case that shows a new pair. Reports list the names, so each should describe its situation.
class Features {
 public:
  /// Discards all notes.
  Features() = default;
  explicit Features(std::span<uint8_t> counters, SituationLog* log = nullptr)
      : counters_(counters), log_(log) {}

  /// False when notes are thrown away, so that a judge can skip costly ones.
  bool wanted() const { return !counters_.empty() || log_ != nullptr; }

  /// Whether a note is worth a pass over this many elements. Only the fuzzer pays for a long one.
  bool worth(int64_t elements) const { return !counters_.empty() || (log_ != nullptr && elements <= 128); }

  /// Notes a situation. Keep the buckets of one name to a few dozen.
  void note(std::string_view name, int64_t bucket = 0) {
    if (wanted()) record(name, bucket, false);
  }

  /// Notes a count by its magnitude: 0, 1, 2, 3, 4 to 7, 8 to 15 and so on.
  void note_count(std::string_view name, int64_t count) {
    if (!wanted()) return;
    record(name, count < 4 ? count : static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count))),
           true);
  }

 private:
  void record(std::string_view name, int64_t bucket, bool counted);

  std::span<uint8_t> counters_;
  SituationLog* log_ = nullptr;
};

}  // namespace warpsift
