#pragma once

#include <cstdint>
#include <string>

namespace warpsift {

struct Progress {
  double seconds;
  int64_t cases;
  int64_t failed;
  std::size_t findings;
  std::string status;
};

/// Live progress on standard error: one line that is redrawn on a terminal, or else a plain line now and
/// then.
class ProgressLine {
 public:
  ProgressLine();
  /// Wipes the line.
  ~ProgressLine();

  void show(const Progress& progress);

 private:
  bool on_terminal_;
  double next_plain_line_ = 0;
};

}  // namespace warpsift
