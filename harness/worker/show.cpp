#include "harness/worker/show.hpp"

#include <fmt/format.h>

#include "model/errors.hpp"
#include "reports/terminal.hpp"
#include "reports/text.hpp"

namespace warpsift {

int show_verdict(const Verdict& verdict, int64_t runs) {
  if (const std::optional<Failure>& failure = verdict.failure) {
    fmt::print("FAILED {}/{}\n{}", name_of(failure->check), failure->rule, failure_text(*failure));
    return exit_findings;
  }
  if (!verdict.ran()) {
    fmt::print(stderr, "warpsift: the case did not run: {}\n", printable(verdict.reason));
    return exit_cannot_run;
  }
  fmt::print("Passed in {}.\n", counted(runs, "run"));
  return exit_clean;
}

}  // namespace warpsift
