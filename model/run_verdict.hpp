// Decides whether a run is green. The exit code and every format of the report take their verdict from here.
#pragma once

#include <string>
#include <vector>

#include "model/names.hpp"
#include "model/report.hpp"

namespace warpsift {

/// The kinds of reason for which a run is not green. The first that applies gives the exit code.
BOOST_DEFINE_ENUM_CLASS(Cause,
                        finding,  ///< Exit 1: a finding is neither accepted nor shared with the baseline.
                        lost_coverage,  ///< Exit 1: the change is tested less than its baseline.
                        bad_file,       ///< Exit 2: a saved case or a record could not be read.
                        error,          ///< Exit 3: the target, the machine or warpsift broke down.
                        incomplete,     ///< Exit 3: too little of what was selected has been judged.
                        no_fix);        ///< Exit 1: `--expect-fix` saw no fix.

struct Reason {
  Cause cause = Cause::error;
  std::string text;
  bool waived = false;  ///< `--allow-skip` or `--allow-narrowing` accepts it, so it is only reported.

  void fields(Field& field);
};

struct RunVerdict {
  std::vector<Reason> reasons;  ///< In the order of `Cause`.

  /// The first reason that is not waived, or null if the run is green.
  const Reason* decisive() const;
  int exit_code() const;
  void fields(Field& field);
};

/// The verdict on a run, which depends on nothing but its report.
RunVerdict verdict_of(const Report& report);

}  // namespace warpsift
