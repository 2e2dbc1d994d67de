#include "reports/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr const char* wipe_line = "\r\x1b[K";

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (on_terminal_) std::fputs(wipe_line, stderr);
}

void ProgressLine::show(const Progress& progress) {
  const auto rate = static_cast<int64_t>(static_cast<double>(progress.cases) / progress.seconds);
  const std::string line =
      fmt::format("{:.0f} s: {} ({}/s), {} failing, {}{}{}", progress.seconds,
                  counted(progress.cases, "case"), with_commas(rate), with_commas(progress.failed),
                  counted(static_cast<int64_t>(progress.findings), "finding"),
                  progress.status.empty() ? "" : ", ", progress.status);
  if (on_terminal_) {
    fmt::print(stderr, "{}{}", wipe_line, line);
  } else if (progress.seconds >= next_plain_line_) {
    if (next_plain_line_ > 0) fmt::print(stderr, "{}\n", line);
    // Lines come less often as the run goes on, so that the log of a long run stays short.
    next_plain_line_ = progress.seconds + std::clamp(progress.seconds / 4, 10.0, 300.0);
  }
}

}  // namespace warpsift
