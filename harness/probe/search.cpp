#include "harness/probe/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/probe/limits.hpp"
#include "harness/supervisor/target/description.hpp"
#include "model/contract_changes.hpp"
#include "model/json.hpp"

namespace warpsift::probing {
namespace {

/// Each round rules out at least one change.
constexpr int most_rounds = 16;
constexpr int most_limit_rounds = 4;
/// The most workers that may be lost while lenient contracts are tried.
constexpr int most_losses = 3;
/// The number of cases from which a defect's rate is measured, and the number that must both pass and fail
/// for a pattern to count.
constexpr int64_t rated_cases = 48;
constexpr std::size_t least_cases_for_pattern = 8;

class Search {
 public:
  Search(Trials& trials, const Contract& declared, Effort effort)
      : trials_(trials), op_(trials.op()), declared_(declared), effort_(std::move(effort)) {}

  ProbeResult run() {
    const Trial first = whole_trial(declared_, 0);
    if (first.standing == Standing::untried) return {.obstacle = first.summary};
    declines_ = first.declined > 0;
    if (!first.holds()) first_failure_ = first;
    result_.contract = first.holds() ? rounds(declared_) : repaired(declared_, first);

    if (result_.contract) {
      result_.attempts = climb_.attempts();
      result_.rules = climb_.rules();
      name_defect();
    } else {
      result_.defect = first_failure_.summary;
      describe_defect();
    }
    return result_;
  }

  /// Whether nothing fits, although some contract passed all its small cases.
  bool fails_only_when_large() const { return !result_.contract && failed_when_large_; }

 private:
  Trial whole_trial(const Contract& contract, int64_t series) {
    Trial trial = climb_.recall(contract);
    if (!trial.culprit) trial = {};
    if (trial.misbehaved()) return trial;
    trials_.extend(trial, contract, trials_.draw(contract, Scale::small, effort_.cases, series),
                   Until::wrong_result);
    if (trial.misbehaved() || trial.passed.empty()) return trial;
    const bool held = trial.holds();
    trials_.extend(trial, contract, trials_.draw(contract, Scale::large, effort_.large_cases(), series),
                   Until::wrong_result);
    failed_when_large_ |= held && !trial.holds();
    return trial;
  }

  /// The first lenient contract that fits. If the target refuses some sizes, it gets limits for them.
  std::optional<Contract> lenient_fit() {
    const int losses = trials_.losses();
    bool first = true;
    for (Contract contract : lenient_contracts(op_, declared_)) {
      if (trials_.losses() - losses >= most_losses) break;
      Trial trial = whole_trial(contract, 0);
      for (int round = 0; round < most_limit_rounds && trial.standing == Standing::refused; ++round) {
        const std::optional<Contract> limited = with_separating_limits(op_, contract, trial);
        if (!limited) break;
        contract = *limited;
        trial = whole_trial(contract, 0);
      }
      if (trial.holds()) {
        declines_ = trial.declined > 0;
        return contract;
      }
      // The contract that passed the most cases before it failed is the nearest to fitting.
      if (std::exchange(first, false) || trial.passed.size() > nearest_failure_.passed.size()) {
        nearest_failure_ = trial;
        nearest_ = contract;
      }
      if (trial.misbehaved()) climb_.remember(*trial.culprit);
    }
    return std::nullopt;
  }

  /// Remembers the case that failed, and returns as much of the declared contract as is consistent with it.
  std::optional<Contract> nearest_fit(const Contract& failed, const Trial& trial) {
    if (trial.check == Check::race && trial.culprit) return std::nullopt;
    if (!lenient_) lenient_ = lenient_fit();
    if (!lenient_) return std::nullopt;
    if (trial.culprit) climb_.remember(trials_.shrunk(failed, trial));
    if (climb_.recall(*lenient_).culprit && !(lenient_ = lenient_fit())) return std::nullopt;
    return climb_.restored(*lenient_, declines_);
  }

  /// Continues the search from a failed contract that is no wider than the declared one.
  std::optional<Contract> repaired(Contract contract, Trial trial) {
    while (!trial.holds()) {
      const std::optional<Contract> next = nearest_fit(contract, trial);
      if (!next || !is_new(*next)) return std::nullopt;
      contract = *next;
      trial = whole_trial(contract, 0);
    }
    return rounds(contract);
  }

  /// Climbs from a contract that fits, until the result passes as a whole.
  std::optional<Contract> rounds(const Contract& start) {
    while (true) {
      const Contract top = climb_.climbed(start, declines_);
      const Trial trial = whole_trial(top, 1);
      if (trial.holds()) return top;
      if (trial.culprit) climb_.remember(trials_.shrunk(top, trial));
      if (const Trial again = climb_.recall(start); again.culprit) {
        if (!first_failure_.culprit) first_failure_ = again;
        return repaired(start, again);
      }
      if (is_new(top)) continue;
      result_.remarks.push_back(
          "No wider or stricter contract passed as a whole, and the failure did not "
          "come back on its own: " +
          trial.summary);
      intermittent_ = true;
      return start;
    }
  }

  /// False for a contract that has failed before, which means that its failure is intermittent.
  bool is_new(const Contract& contract) {
    if (seen_.empty()) seen_.insert(compact_text(contract_json(op_.spec, declared_)));
    return std::ssize(seen_) < most_rounds &&
           seen_.insert(compact_text(contract_json(op_.spec, contract))).second;
  }

  /// A kernel may follow other conventions than it declares, and may refuse inputs. A wrong result on a
  /// declared input is a defect, as is a broken general promise or a wrong distribution.
  void name_defect() {
    for (Attempt& attempt : result_.attempts) {
      const Change& change = attempt.change;
      const bool kept = has_already(op_.spec, *result_.contract, change);
      attempt.adopted = kept && attempt.standing == Standing::holds;
      if (kept || !has_already(op_.spec, declared_, change) || !result_.defect.empty()) continue;
      if (attempt.standing != Standing::wrong && attempt.standing != Standing::crashed) continue;
      const bool by_chance = attempt.check == Check::distribution || attempt.check == Check::repeat;
      const bool narrowed = change.rule != nullptr && attempt.on_inputs && !change.rule->probed &&
                            covers(*change.rule, declared_.rule_text(change.key), *result_.contract);
      const bool general = change.rule == nullptr && change.key != "in_place" && change.key != "workspace";
      if (general || narrowed || by_chance) result_.defect = attempt.summary;
    }
    if (intermittent_) {
      result_.rules.clear();
      std::erase_if(result_.attempts, [](const Attempt& a) { return a.standing == Standing::holds; });
    }
  }

  /// Says how common the failure is under the contract that comes nearest, and whether sizes decide it.
  void describe_defect() {
    if (!nearest_ || !nearest_failure_.misbehaved()) return;
    if (nearest_failure_.summary != result_.defect)
      result_.remarks.push_back("On the plainest inputs, under the weakest rules: " +
                                nearest_failure_.summary);
    if (nearest_failure_.standing == Standing::crashed) return;
    const Trial trial =
        trials_.run(*nearest_, trials_.draw(*nearest_, Scale::small, std::min(rated_cases, effort_.cases)),
                    Until::the_end);
    if (trial.failed.empty()) return;
    result_.remarks.push_back(fmt::format("{} of {} plain cases fail under the weakest rules.",
                                          trial.failed.size(), trial.failed.size() + trial.passed.size()));
    if (std::min(trial.passed.size(), trial.failed.size()) < least_cases_for_pattern) return;
    if (const std::optional<Contract> limited = with_separating_limits(op_, *nearest_, trial)) {
      result_.remarks.push_back(fmt::format("They are the ones with {}.",
                                            fmt::join(lost_coverage(op_.spec, *nearest_, *limited), " or ")));
    }
  }

  Trials& trials_;
  const Op& op_;
  const Contract& declared_;
  Effort effort_;
  Climb climb_{trials_, effort_, declared_};
  ProbeResult result_;
  bool declines_ = false;
  bool intermittent_ = false;
  bool failed_when_large_ = false;
  std::optional<Contract> lenient_;
  std::set<std::string> seen_;
  Trial first_failure_;              // The first failure under the declared contract.
  std::optional<Contract> nearest_;  // The failed lenient contract that came nearest to fitting.
  Trial nearest_failure_;            // How that contract failed.
};

}  // namespace

ProbeResult search_contract(Trials& trials, const Contract& declared, Effort effort) {
  Search search(trials, declared, effort);
  ProbeResult result = search.run();
  if (!search.fails_only_when_large()) return result;
  effort.large = false;
  ProbeResult small = Search(trials, declared, std::move(effort)).run();
  if (!small.contract) return result;
  small.defect = result.defect;
  small.remarks.emplace_back("Large cases fail under every contract. All that follows is about small ones.");
  return small;
}

ProbeResult search_undeclared(Trials& trials, const Contract& declared, const Effort& effort) {
  Climb climb(trials, effort, declared);
  ProbeResult result{.contract = climb.climbed(declared, true)};
  result.attempts = climb.attempts();
  return result;
}

}  // namespace warpsift::probing
