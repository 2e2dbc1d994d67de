#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "model/field.hpp"

namespace warpsift {

enum class Check {
  oracle,
  memory,
  padding,
  graph,
  history,
  repeat,
  batch,
  distribution,
  race,
  error,
  crash,
  hang
};
constexpr auto names(Check) {
  return std::array{"oracle", "memory",       "padding", "graph", "history", "repeat",
                    "batch",  "distribution", "race",    "error", "crash",   "hang"};
}

struct Detail;

/// One way in which a target went wrong on one case.
struct Failure {
  Check check = Check::oracle;
  std::string rule;     ///< The promise that was broken, such as "greedy". Part of a finding's id.
  std::string summary;  ///< Reads like a colleague's note.
  std::string expected;
  std::string actual;
  std::shared_ptr<const Detail> detail;  ///< May be null; model/detail.hpp reads and adds it.

  bool same_kind(const Failure& other) const { return check == other.check && rule == other.rule; }
  void fields(Field& field);
};

enum class Outcome { passed, undecided, failed, declined, not_runnable };
constexpr auto names(Outcome) {
  return std::array{"passed", "undecided", "failed", "declined", "not_runnable"};
}

/// How one case ended.
struct Verdict {
  Outcome outcome = Outcome::passed;
  std::optional<Failure> failure;  ///< Present exactly when it failed.
  std::string reason;              ///< Why it was declined or could not run.
  double least_shift = 0;  ///< If it tested a distribution: the least misplaced mass that it would have seen.

  static Verdict pass() { return {}; }
  /// Nothing was wrong, but some result lay inside the rounding bound of an edge, where either answer passes.
  static Verdict too_close() { return {Outcome::undecided}; }
  static Verdict fail(Failure failure) { return {Outcome::failed, std::move(failure)}; }

  bool ran() const { return outcome != Outcome::declined && outcome != Outcome::not_runnable; }
  void fields(Field& field);
};

/// What sets a case apart from the plainest of its op: "tie", "strided", "bfloat16". Never a size or a value.
using Traits = std::set<std::string>;

}  // namespace warpsift
