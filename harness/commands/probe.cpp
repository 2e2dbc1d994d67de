#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/probe/output.hpp"
#include "harness/probe/rules.hpp"
#include "harness/probe/search.hpp"
#include "harness/supervisor/session.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr int64_t usual_probe_cases = 400;

/// Each op's rules on inputs, which are costly to find.
using InputRules = std::map<const Op*, std::set<std::string>>;

probing::ProbeResult probe_entry(const Session& session, Worker& worker, std::size_t entry, bool unexplained,
                                 InputRules& known) {
  const DescribedEntry& described = session.described(entry);
  probing::Effort effort{.cases = session.settings().cases.value_or(
                             std::min(usual_probe_cases, described.cases.value_or(usual_probe_cases))),
                         .graphs = session.device().graphs,
                         .quick = unexplained,
                         .unguarded = described.unguarded};
  if (effort.cases == 0) return {};
  const Op* const op = described.entry.op.get();
  if (!known.contains(op)) known[op] = probing::rules_on_inputs(*op);
  effort.input_rules = known[op];
  probing::Trials trials(worker, session.plan(), entry);
  // The plan's contract is the declared one, less a capture that the device cannot do.
  Contract declared = session.plan().entries[entry].contract;
  // What a target refuses must be left out of the contract that is found.
  declared.may_refuse.clear();
  probing::ProbeResult result;
  if (unexplained) {
    for (const auto& [key, reason] : described.left_out) effort.skipped_keys.insert(key);
    result = probing::search_undeclared(trials, declared, effort);
  } else {
    result = probing::search_contract(trials, declared, effort);
  }
  if (result.contract && !effort.graphs) result.contract->capturable = described.entry.contract.capturable;
  return result;
}

/// The selected entry points, with those that can run here first. A missing reason needs no device to be
/// seen, so `--unexplained` also gets those that the target keeps for another one.
std::vector<DescribedEntry> probed_entries(const Session& session, bool unexplained) {
  std::vector<DescribedEntry> described_entries = session.described_entries();
  if (!unexplained || !session.settings().entries.empty()) return described_entries;
  std::ranges::copy_if(
      session.withheld(), std::back_inserter(described_entries),
      [&](const DescribedEntry& described) { return selects(session.settings().ops, *described.entry.op); });
  return described_entries;
}

}  // namespace

int probe(const Settings& settings, const ProbeRequest& request) {
  if (settings.cases == 0 && !request.unexplained)
    throw InputError("--cases: must be at least 1, unless --unexplained is given");
  const std::filesystem::path file = settings.out / "probe.json";
  if (request.saves) std::filesystem::remove(file);
  Session session(settings);
  fmt::print("warpsift probe: {} on {} ({})\n", printable(settings.target), session.device().kind,
             session.device().name);

  const std::unique_ptr<Worker> worker = session.take_worker();
  const std::vector<DescribedEntry> described_entries = probed_entries(session, request.unexplained);
  Json entries = Json::array();
  InputRules input_rules;
  bool failed = false;
  std::size_t probed = 0;
  for (std::size_t entry = 0; entry < described_entries.size(); ++entry) {
    const DescribedEntry& described = described_entries[entry];
    const probing::ProbeResult result =
        entry < session.plan().entries.size()
            ? probe_entry(session, *worker, entry, request.unexplained, input_rules)
            : probing::ProbeResult{.obstacle = described.unavailable};
    const probing::Gaps gaps = probing::gaps_of(described, result);
    const std::string name = printable(described.entry.name);
    if (request.unexplained || result.obstacle.empty()) {
      fmt::print("\n{} ({})\n{}", name, described.entry.op->spec.name,
                 request.unexplained ? gaps_text(gaps, result) : result_text(described, result));
      ++probed;
    } else {
      fmt::print("\n{}: not runnable here: {}\n", name, printable(result.obstacle));
    }
    std::fflush(stdout);
    failed |= request.unexplained ? gaps.any() : !result.defect.empty();
    entries.push_back(result_json(described, result, gaps));
  }
  if (request.saves) {
    write_file(file, readable_text({{"schema", 1},
                                    {"target", settings.target},
                                    {"device", session.device().kind},
                                    {"entries", entries}}));
  }
  if (failed) return exit_findings;
  return probed == described_entries.size() || (settings.allow_skip && probed > 0) ? exit_clean
                                                                                   : exit_cannot_run;
}

}  // namespace warpsift
