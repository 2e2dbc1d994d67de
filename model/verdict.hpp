#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "model/field.hpp"
#include "model/names.hpp"

namespace warpsift {

/// The checks that can fail. docs/reference/checks.md explains each.
BOOST_DEFINE_ENUM_CLASS(Check, oracle, memory, padding, graph, history, repeat, batch, distribution, race,
                        error, crash, hang);

struct Detail;

/// One way in which a target went wrong on one case.
struct Failure {
  Check check = Check::oracle;
  std::string rule;     ///< The promise that was broken, such as "greedy". Part of a finding's id.
  std::string summary;  ///< Says in one sentence what went wrong.
  std::string expected;
  std::string actual;
  std::shared_ptr<const Detail> detail;  ///< May be null; model/detail.hpp reads and adds it.

  bool same_kind(const Failure& other) const { return check == other.check && rule == other.rule; }
  void fields(Field& field);
};

BOOST_DEFINE_ENUM_CLASS(Outcome, passed, undecided, failed, declined, not_runnable);

/// Which of a case's recorded calls show its failure, for a repro.
struct Witness {
  int64_t call = -1;  ///< The number of the call that failed, or -1 for the last.
  /// The number of a later call that should have given the same bits and did not, or -1.
  int64_t control = -1;
  std::string tensor;                  ///< The tensor in which the two calls differ.
  std::vector<int64_t> index;          ///< The differing element in the failing call.
  std::vector<int64_t> control_index;  ///< The matching element in the control call.

  void fields(Field& field);
  bool operator==(const Witness&) const = default;
};

/// How one case ended.
struct Verdict {
  Outcome outcome = Outcome::passed;
  std::optional<Failure> failure;  ///< Present exactly when it failed.
  std::string reason;              ///< Why it was declined or could not run.
  /// If the case tested a distribution, the least misplaced probability mass that the test would have
  /// detected.
  double least_shift = 0;
  /// Features that the target never declared and refused with the error in `reason`. The case ran without
  /// them.
  std::vector<std::string> refused;
  Witness witness;

  static Verdict pass() { return {}; }
  /// Nothing was wrong, but some result lay inside the rounding bound of an edge, where either answer passes.
  static Verdict too_close() { return {Outcome::undecided}; }
  static Verdict fail(Failure failure) { return {Outcome::failed, std::move(failure)}; }

  /// Whether a worker must report this verdict to the supervisor even though the case passed.
  bool is_worth_telling() const { return least_shift > 0 || !refused.empty(); }
  bool ran() const { return outcome != Outcome::declined && outcome != Outcome::not_runnable; }
  void fields(Field& field);
};

/// The properties that set a case apart from the simplest case of its op, such as "tie", "strided" or
/// "bfloat16". A trait is never a size or a value.
using Traits = std::set<std::string>;

}  // namespace warpsift
