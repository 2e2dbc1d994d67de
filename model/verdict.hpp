#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "model/field.hpp"
#include "model/names.hpp"

namespace warpsift {

BOOST_DEFINE_ENUM_CLASS(Check, oracle, memory, padding, graph, history, repeat, batch, distribution, race,
                        error, crash, hang);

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

BOOST_DEFINE_ENUM_CLASS(Outcome, passed, undecided, failed, declined, not_runnable);

/// Which of a case's recorded calls show its failure, for a repro.
struct Witness {
  int64_t call = -1;                   ///< The one that failed; -1 for the last.
  int64_t control = -1;                ///< If not -1, the failure is that this later call gave other bits
  std::string tensor;                  ///< in this tensor,
  std::vector<int64_t> index;          ///< where the failing call has this element
  std::vector<int64_t> control_index;  ///< and the control has that one.

  void fields(Field& field);
  bool operator==(const Witness&) const = default;
};

/// How one case ended.
struct Verdict {
  Outcome outcome = Outcome::passed;
  std::optional<Failure> failure;  ///< Present exactly when it failed.
  std::string reason;              ///< Why it was declined or could not run.
  double least_shift = 0;  ///< If it tested a distribution: the least misplaced mass that it would have seen.
  /// What the target refused, with the error in `reason`, and had never declared. The case ran without it.
  std::vector<std::string> refused;
  Witness witness;

  static Verdict pass() { return {}; }
  /// Nothing was wrong, but some result lay inside the rounding bound of an edge, where either answer passes.
  static Verdict too_close() { return {Outcome::undecided}; }
  static Verdict fail(Failure failure) { return {Outcome::failed, std::move(failure)}; }

  /// Whether the supervisor must hear of it even though the case passed.
  bool is_worth_telling() const { return least_shift > 0 || !refused.empty(); }
  bool ran() const { return outcome != Outcome::declined && outcome != Outcome::not_runnable; }
  void fields(Field& field);
};

/// What sets a case apart from the plainest of its op: "tie", "strided", "bfloat16". Never a size or a value.
using Traits = std::set<std::string>;

}  // namespace warpsift
