// Widens and tightens a contract, one change at a time.
#pragma once

#include <map>
#include <set>
#include <string>

#include "harness/probe/result.hpp"

namespace warpsift::probing {

/// How much the search does on one entry point.
struct Effort {
  int64_t cases = 0;    ///< The number of small cases for a whole contract, or for a rule on outputs.
  bool large = true;    ///< Large cases run too.
  bool graphs = false;  ///< The device can capture CUDA graphs.
  bool quick = false;   ///< The search finds only what holds, and not how the rest fails.
  std::set<std::string> skipped_keys;
  std::vector<std::string> unguarded;  ///< The outputs that the target allocates itself.
  std::set<std::string> input_rules;   ///< The op's rules that decide which inputs occur.

  int64_t large_cases() const { return large ? std::max<int64_t>(cases / 16, 4) : 0; }
};

/// A hill climb over contracts. Every change is first tried on the cases that have refuted earlier contracts.
/// So if a whole contract fails later, a second climb stops at the change that admits the failure, and
/// repeats no other work.
class Climb {
 public:
  /// All three arguments must outlive this object.
  Climb(Trials& trials, const Effort& effort, const Contract& declared)
      : trials_(trials), effort_(effort), declared_(declared) {}

  /// Adds a case that later contracts must pass if they admit it.
  void remember(Case value) { refutations_.insert(refutations_.begin(), std::move(value)); }
  /// Runs the remembered cases that the contract admits.
  Trial recall(const Contract& contract);

  /// Starts from a lenient contract, and adopts each change towards the declared one that the remembered
  /// cases allow.
  Contract restored(Contract lenient, bool declines);
  /// Adopts each change that holds on cases drawn for it. `declines` says that the target already declines
  /// some cases under `start`.
  Contract climbed(Contract start, bool declines);

  /// The changes that were tried, each with the result of its latest trial.
  const std::vector<Attempt>& attempts() const { return attempts_; }
  const std::vector<RuleFit>& rules() const { return rules_; }

 private:
  /// Chooses the cases on which a contract is tried.
  using Picker = std::function<Cases(const Contract&)>;

  /// The contract with the change, if that holds. Without a picker, only remembered cases run.
  std::optional<Contract> attempt(const Change& change, const Picker& picker);
  Trial trial_of(const Contract& next, const Change& change, const Picker& picker);
  bool adopt(const Change& change, const Picker& picker);
  Attempt& record_of(const Change& change);

  /// Picks cases that `narrower` does not admit.
  Picker beyond(const Contract& narrower, bool also_large = false) const;
  Picker having(bool (*feature)(const Case&)) const;
  Picker any_cases(int64_t count) const;

  /// Tries the general promises if `promises` is set, and otherwise everything else that the contract leaves
  /// out.
  void include_all(bool promises);
  void include(const Omission& omission);
  void loosen_limit(const Omission& omission);
  void widen(const RuleSpec& rule);
  /// Adopts the strongest value of a rule that is shown to hold. Returns true if the contract has changed.
  bool tighten(const RuleSpec& rule);
  std::vector<std::string_view> fitting_values(const RuleSpec& rule);
  bool decides_open_cases(const Contract& next);

  Trials& trials_;
  const Effort& effort_;
  const Contract& declared_;
  Contract contract_;
  bool declines_ = false;
  Cases refutations_;
  std::map<std::string, Cases> refutations_by_key_;
  std::set<std::string> passed_own_cases_;  // The changes that have passed cases drawn for them.
  std::optional<Cases> open_cases_;         // The cases whose outcome was undecided.
  std::vector<Attempt> attempts_;
  std::vector<RuleFit> rules_;
};

}  // namespace warpsift::probing
