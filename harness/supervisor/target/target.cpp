#include "harness/supervisor/target/target.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "harness/supervisor/target/selected_ops.hpp"
#include "model/errors.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

/// The default size budgets of the largest cases.
constexpr int64_t gpu_elements = int64_t{1} << 24;
constexpr int64_t cpu_elements = int64_t{1} << 18;
/// `fuzz` may grow cases on the CPU to this size if it has the time. A worker then stays under 1 GiB.
constexpr int64_t cpu_fuzz_elements = int64_t{1} << 22;
constexpr int64_t default_cases = 1000;

/// A plan with the seed and the size range, and without entry points.
Plan empty_plan(const CaseOptions& cases, const DeviceInfo& device) {
  const bool on_gpu = device.kind == "cuda";
  const int64_t usual_max = std::max(cases.min_elements, on_gpu ? gpu_elements : cpu_elements);
  Plan plan{cases.seed, cases.min_elements, cases.max_elements.value_or(usual_max)};
  if (!on_gpu && !cases.max_elements) plan.max_fuzz_elements = cpu_fuzz_elements;
  return plan;
}

/// Whether KEY=VALUE has a key of some built-in op, but of none of these entry points.
bool is_for_other_ops(const std::string& assignment, const std::vector<DescribedEntry>& entries) {
  const auto has_key = [&](const Op& op) { return has_contract_key(op.spec, assignment); };
  return std::ranges::any_of(all_ops(), has_key) &&
         std::ranges::none_of(entries, [&](const DescribedEntry& each) { return has_key(*each.entry.op); });
}

}  // namespace

Target::Target(TargetOptions options, const CaseOptions& cases, const Reply& hello)
    : options_(std::move(options)),
      cases_(cases),
      device_(*hello.device),
      description_(read_description(hello, options_.name)),
      plan_(empty_plan(cases, device_)) {
  drop_deselected_entries();
  apply_overrides();
  const auto can_run = [](const DescribedEntry& each) { return each.unavailable.empty(); };
  std::ranges::stable_partition(description_.entries, can_run);
  for (const DescribedEntry& each : description_.entries) {
    if (!can_run(each)) break;
    plan_.entries.push_back(each.entry);
    plan_.entries.back().contract.capturable &= device_.graphs;
    // This throws InputError if no case fits the contract's limits, which would otherwise kill a worker.
    case_at(plan_, {plan_.entries.size() - 1, 0});
  }
}

void Target::drop_deselected_entries() {
  std::vector<DescribedEntry>& entries = description_.entries;
  const EntrySelection& selection = options_.selection;
  std::vector<std::string_view> names;
  for (const DescribedEntry& each : entries) names.push_back(each.entry.name);
  for (const std::string& wanted : selection.entries) {
    if (!contains(names, wanted))
      throw InputError(
          fmt::format("--entry: {} has no \"{}\"; {}", name(), wanted, suggestion(wanted, names)));
  }
  // This throws for an op that neither warpsift nor the target defines.
  selected_ops(selection.ops, entries);
  for (const DescribedEntry& each : entries) {
    if (!selects(selection, each.entry)) deselected_.push_back(each.entry.name);
  }
  if (deselected_.size() == entries.size()) {
    throw CannotRun(fmt::format("{} has no entry point for {}; it has {}", name(),
                                fmt::join(selection.ops, ", "), fmt::join(names, ", ")));
  }
  std::erase_if(entries, [&](const DescribedEntry& each) { return !selects(selection, each.entry); });
}

void Target::apply_overrides() {
  for (const std::string& assignment : options_.overrides) {
    if (!options_.overrides_from_file || !is_for_other_ops(assignment, description_.entries))
      override_contracts(description_.entries, assignment);
  }
}

int64_t Target::cases_for(std::size_t entry) const {
  return cases_.count.value_or(described(entry).cases.value_or(default_cases));
}

}  // namespace warpsift
