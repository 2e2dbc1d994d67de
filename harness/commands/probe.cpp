#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/probe/output.hpp"
#include "harness/probe/rules.hpp"
#include "harness/probe/search.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr int64_t usual_probe_cases = 400;

/// A cache of each op's rules on inputs, which are slow to find.
using InputRules = std::map<const Op*, std::set<std::string>>;

probing::ProbeResult probe_entry(const Target& target, Worker& worker, std::size_t entry, bool unexplained,
                                 InputRules& known) {
  const DescribedEntry& described = target.described(entry);
  probing::Effort effort{.cases = target.case_options().count.value_or(
                             std::min(usual_probe_cases, described.cases.value_or(usual_probe_cases))),
                         .graphs = target.device().graphs,
                         .quick = unexplained,
                         .unguarded = described.unguarded};
  if (effort.cases == 0) return {};
  const Op* const op = described.entry.op.get();
  if (!known.contains(op)) known[op] = probing::rules_on_inputs(*op);
  effort.input_rules = known[op];
  probing::Trials trials(worker, target.plan(), entry);
  // The plan's contract is the declared one, except that it is not capturable if the device cannot capture.
  Contract declared = target.entry(entry).contract;
  // A refusal must count against a candidate, so that the contract that is found leaves out what the target
  // refuses.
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

/// The selected entry points, with those that can run here first. Finding a missing reason needs no device,
/// so `--unexplained` also gets the entry points that are meant for another device.
std::vector<DescribedEntry> probed_entries(const Target& target, bool unexplained) {
  std::vector<DescribedEntry> described_entries = target.described_entries();
  if (!unexplained || !target.options().selection.entries.empty()) return described_entries;
  std::ranges::copy_if(target.withheld(), std::back_inserter(described_entries),
                       [&](const DescribedEntry& described) {
                         return selects(target.options().selection.ops, *described.entry.op);
                       });
  return described_entries;
}

}  // namespace

int probe(const Invocation& invocation, const ProbeOptions& options) {
  if (options.run.cases.count == 0 && !options.unexplained)
    throw InputError("--cases: must be at least 1, unless --unexplained is given");
  const std::filesystem::path file = options.run.report.out / "probe.json";
  if (options.saves) std::filesystem::remove(file);
  Session session(invocation, options.run);
  const Target& target = session.target;
  fmt::print("warpsift probe: {} on {} ({})\n", printable(target.name()), target.device().kind,
             target.device().name);

  const std::unique_ptr<Worker> worker = session.workers.take();
  const std::vector<DescribedEntry> described_entries = probed_entries(target, options.unexplained);
  Json entries = Json::array();
  InputRules input_rules;
  bool failed = false;
  std::size_t probed = 0;
  for (std::size_t entry = 0; entry < described_entries.size(); ++entry) {
    const DescribedEntry& described = described_entries[entry];
    const probing::ProbeResult result =
        entry < target.entry_count() ? probe_entry(target, *worker, entry, options.unexplained, input_rules)
                                     : probing::ProbeResult{.obstacle = described.unavailable};
    const probing::Gaps gaps = probing::gaps_of(described, result);
    const std::string name = printable(described.entry.name);
    if (options.unexplained || result.obstacle.empty()) {
      fmt::print("\n{} ({})\n{}", name, described.entry.op->spec.name,
                 options.unexplained ? gaps_text(gaps, result) : result_text(described, result));
      ++probed;
    } else {
      fmt::print("\n{}: not runnable here: {}\n", name, printable(result.obstacle));
    }
    std::fflush(stdout);
    failed |= options.unexplained ? gaps.any() : !result.defect.empty();
    entries.push_back(result_json(described, result, gaps));
  }
  if (options.saves) {
    write_file(file, readable_text({{"schema", 1},
                                    {"target", target.name()},
                                    {"device", target.device().kind},
                                    {"entries", entries}}));
  }
  if (failed) return exit_findings;
  return probed == described_entries.size() || (options.run.report.allow_skip && probed > 0)
             ? exit_clean
             : exit_cannot_run;
}

}  // namespace warpsift
