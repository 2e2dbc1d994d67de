#include "reports/publish.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/terminal.hpp"

namespace warpsift {

int publish(Report report, const std::filesystem::path& out) {
  // Jobs file findings in any order.
  report.sort_findings();

  // The summary comes first, so that a full disk does not cost the findings.
  const char* const no_colour = std::getenv("NO_COLOR");
  const bool colour = isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0');
  fmt::print("{}", terminal_summary(report, out, colour));
  write_file(out / "report.json", readable_text(json_of(report)));
  return report.exit_code();
}

}  // namespace warpsift
