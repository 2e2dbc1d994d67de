#include <fmt/format.h>

#include "harness/commands/commands.hpp"
#include "model/errors.hpp"
#include "model/run_verdict.hpp"
#include "reports/publish.hpp"
#include "reports/text.hpp"

namespace warpsift {

int conclude(const Report& report, const std::filesystem::path& out,
             const std::function<void()>& afterwards) {
  try {
    const int exit_code = publish(report, out);
    if (afterwards) afterwards();
    return exit_code;
  } catch (const CannotRun& error) {
    fmt::print(stderr, "warpsift: {}\n", printable(error.what()));
    return verdict_of(report).exit_code() == exit_findings ? exit_findings : exit_cannot_run;
  }
}

}  // namespace warpsift
