#include "harness/supervisor/triage/contract_hints.hpp"

#include <fmt/format.h>

#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/target/description.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

/// The share of `--shrink-time` that may be spent on trying other contracts.
constexpr double hinting_share = 0.2;

/// Each other value of each rule, and the withdrawal of each promise, as KEY=VALUE.
std::vector<std::string> other_settings(const Entry& entry) {
  const Contract& contract = entry.contract;
  std::vector<std::string> settings;
  for (const RuleSpec& rule : entry.op->spec.rules) {
    for (const std::string_view value : rule.values) {
      if (value != contract.rule_text(rule.name)) settings.push_back(fmt::format("{}={}", rule.name, value));
    }
  }
  if (!contract.in_place) settings.emplace_back("in_place=true");
  if (contract.repeatable) settings.emplace_back("repeatable=false");
  if (contract.batch_invariant) settings.emplace_back("batch_invariant=false");
  if (contract.workspace == Workspace::garbage) settings.emplace_back("workspace=zeroed");
  return settings;
}

std::optional<Contract> contract_with(const Entry& entry, const std::string& setting) {
  std::vector<DescribedEntry> described_entries{{entry}};
  try {
    override_contracts(described_entries, setting);
  } catch (const InputError&) {
    // The op refuses this value, or refuses it beside the contract's other keys.
    return std::nullopt;
  }
  return described_entries[0].entry.contract;
}

}  // namespace

std::vector<std::string> passing_settings(const Plan& plan, Worker& worker, const FailingCase& failing,
                                          const Evidence& evidence, Seconds shrink_time) {
  const Check check = evidence.failure.check;
  if (evidence.flaky() || !evidence.value.after.empty() || check == Check::crash || check == Check::hang ||
      check == Check::race || sanitizer_of(evidence.failure)) {
    return {};
  }
  const Entry& entry = plan.entries[failing.entry];
  const Clock::time_point deadline = deadline_in(shrink_time * hinting_share);
  std::vector<std::string> passing;
  try {
    for (const std::string& setting : other_settings(entry)) {
      if (Clock::now() > deadline || interrupted()) break;
      const std::optional<Contract> contract = contract_with(entry, setting);
      if (!contract) continue;
      const TemporaryPlan trial(worker, with_contract(plan, failing.entry, *contract));
      const auto passes = [&](const Case& value) {
        const Verdict verdict = *run_until_failure(worker, failing.entry, value, 1).reply.verdict;
        return verdict.ran() && !verdict.failure;
      };
      if (passes(evidence.value) && passes(failing.value)) passing.push_back(setting);
    }
  } catch (const Interrupted&) {
    // The hints so far are returned, since the finding must still be filed.
  } catch (const CannotRun&) {
    // The worker died under a contract that the target never declared, so this is not an error of the run.
    worker.stop();
  }
  return passing;
}

}  // namespace warpsift
