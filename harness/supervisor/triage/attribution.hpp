#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/triage/investigation.hpp"

namespace warpsift {

/// Decides which known finding, if any, explains a failure. One object serves the failures of one entry point
/// that break the same rule and have the same status.
///
/// A finding that makes the run red takes any failure that has the traits which its own case needs. A mistake
/// there only hides a second bug until the first one is fixed. An excused finding, however, could hide a new
/// bug in a green run. It therefore takes a failure only with proof: either the case shrinks to the same
/// traits, or both failures are intermittent.
class Attribution {
 public:
  Attribution(const Contract& contract, const Investigator& investigator, ReportBuilder& builder,
              Status status)
      : contract_(contract), investigator_(investigator), builder_(builder), status_(status) {}

  /// Calls `explained` with the id of the finding that explains the failure. If there is none, it calls
  /// `examine` with the failure or a smaller form of it.
  void attribute(const FailingCase& failing, const std::function<void(const std::string&)>& explained,
                 const std::function<void(const FailingCase&)>& examine);

  /// Adds a finding. `before` holds the traits that its failure had before it was shrunk.
  void learn(const Finding& finding, const Traits& before, bool has_history);
  /// Makes the latest finding, whose case was filed unshrunk, take the failures that have these traits.
  void widen_latest(const Traits& traits);

  /// Whether an excused, intermittent finding explains a confirmed failure that is intermittent too.
  /// Shrinking that failure would be pointless.
  bool explains_intermittent(const FailingCase& failing, const Evidence& evidence) const;
  /// The id of the finding that evidence should join if it was not fully shrunk. The traits of such a case
  /// mean little, and would otherwise split one bug into many findings.
  std::optional<std::string> join_unshrunk(const Evidence& evidence);

 private:
  struct Known {
    std::string id;
    Failure failure;
    Status status;
    Traits traits;  ///< The traits of its smallest case.
    Traits needed;  ///< Those of its traits that the failure also had before it was shrunk.
    bool minimised;
    bool excused;       ///< It is accepted, or the baseline shares it although a single run there passed.
    bool intermittent;  ///< Its case does not fail every time that it runs alone.
    bool traits_uninformative;  ///< It is intermittent, and its traits do not tell which cases can show it.

    /// Whether this finding could make a case with these traits fail intermittently.
    bool may_fail_intermittently(const Traits& present) const;
  };
  /// The finding that the failures with one set of traits were proved to belong to, and their number.
  struct Proof {
    std::string id;
    uint64_t failures = 0;
  };
  /// Holds the id of a known finding, or else a smaller form of the failing case, or neither.
  struct Answer {
    std::string id;
    std::optional<Case> smaller;
  };

  template <class Test>
  const Known* first(const Test& test) const;
  Answer answer(const FailingCase& failing);
  Answer second_look(const Known& known, const FailingCase& failing);
  Answer prove(const FailingCase& failing);

  Seconds time_to_look() const;

  const Contract& contract_;
  const Investigator& investigator_;
  ReportBuilder& builder_;
  Status status_;
  std::vector<Known> known_;
  std::string latest_;  // The id that the latest examination ended with.
  std::size_t investigations_ = 0;
  std::set<Traits> looked_at_;
  std::map<Traits, Proof> proofs_;
  Seconds looking_{};
};

}  // namespace warpsift
