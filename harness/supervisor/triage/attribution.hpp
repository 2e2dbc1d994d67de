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
/// A finding that makes the run red takes any failure that has the traits which its case needs, since a
/// mistake there only hides a second bug until the first is fixed. An excused finding could hide a new bug in
/// a green run, so it takes a failure only with proof: the case shrinks to the same traits, or both come and
/// go.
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
  /// Lets the latest finding, whose case was kept whole, take the failures that have these traits.
  void widen_latest(const Traits& traits);

  /// Whether a confirmed failure comes and goes as an excused finding does, so that shrinking it is
  /// pointless.
  bool explains_unsteady(const FailingCase& failing, const Evidence& evidence) const;
  /// The id of a finding that evidence which was not fully shrunk should join. Its traits mean little, and
  /// would otherwise split one bug into many findings.
  std::optional<std::string> join_unshrunk(const Evidence& evidence);

 private:
  struct Known {
    std::string id;
    Failure failure;
    Status status;
    Traits traits;  ///< Of its smallest case.
    Traits needed;  ///< Those of them that the failure had before it was shrunk.
    bool minimised;
    bool excused;   ///< It is accepted, or is the baseline's too although the baseline passed one run of it.
    bool unsteady;  ///< Its case does not fail every time that it runs alone.
    bool vague;     ///< It is unsteady, and its traits say nothing of which cases can show it.

    /// Whether it may be what makes a case with these traits fail now and then.
    bool may_flicker(const Traits& present) const;
  };
  /// What has been proved of the failures with one set of traits.
  struct Proof {
    std::string id;
    uint64_t failures = 0;
  };
  /// A known finding's id, or else the failure in a smaller form, or else neither.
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
