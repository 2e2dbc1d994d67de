#include "harness/supervisor/target/omissions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/shared/plan.hpp"
#include "harness/supervisor/target/description.hpp"
#include "model/contract_changes.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

using Omissions = std::vector<Omission>;
using Unguarded = std::vector<std::string>;
using OmissionKind = Omission::Kind;

/// This many cases are enough to meet a kind of input that one case in fifty has.
constexpr int64_t surveyed_cases = 320;
constexpr int64_t surveyed_elements = 128;
constexpr int64_t most_forced_size = 1024;

/// The contract without the limits that allow only large sizes, whose cases would take seconds to survey.
Contract with_small_sizes(Contract contract) {
  std::erase_if(contract.limits,
                [](const auto& named) { return least_size(named.second) > most_forced_size; });
  return contract;
}

Plan survey_plan(const Op& op, const Contract& contract) {
  return {0, 1, surveyed_elements, {{"", {std::shared_ptr<void>(), &op}, contract}}};
}

void add_arguments(const OpSpec& op, const Contract& contract, Omissions& all) {
  for (const ArgumentSpec& argument : op.arguments) {
    if (!argument.optional || contract.takes(argument.name)) continue;
    all.push_back(
        {OmissionKind::argument, std::string(argument.name), fmt::format("the argument {}", argument.name)});
  }
}

/// Whether the kernel gets a tensor from warpsift that `is_wanted`.
template <class Wanted>
bool gets_tensor(const OpSpec& op, const Contract& contract, const Unguarded& unguarded,
                 const Wanted& is_wanted) {
  return std::ranges::any_of(op.arguments, [&](const ArgumentSpec& argument) {
    return contract.takes(argument.name) && !contract.takes_scalar(argument.name) &&
           !contains(unguarded, argument.name) && is_wanted(argument);
  });
}

void add_dtypes(const OpSpec& op, const Contract& contract, const Unguarded& unguarded, Omissions& all) {
  for (const DType dtype : op.dtypes) {
    if (contains(contract.dtypes, dtype)) continue;
    const std::string name(name_of(dtype));
    all.push_back({OmissionKind::dtype, name, name, [dtype](Contract& c) { c.dtypes.push_back(dtype); }});
  }
  const bool has_indices = gets_tensor(op, contract, unguarded, [](const ArgumentSpec& argument) {
    return argument.type.starts_with("index");
  });
  for (const DType dtype : {DType::int32, DType::int64}) {
    if (contains(contract.index_dtypes, dtype)) continue;
    const std::string name(name_of(dtype));
    all.push_back({OmissionKind::dtype, name, name + " indices",
                   [dtype](Contract& c) { c.index_dtypes.push_back(dtype); }, has_indices});
  }
}

void add_sizes(const Contract& contract, Omissions& all) {
  for (const auto& named : contract.limits) {
    const std::string& size = named.first;
    const Limit& limit = named.second;
    const auto add = [&](const std::string& which, void (*lift)(Limit&)) {
      all.push_back({OmissionKind::size, size, size + ' ' + which,
                     [size, lift](Contract& c) { lift(c.limits[size]); }});
    };
    if (!limit.values.empty()) {
      add(fmt::format("other than {}", fmt::join(limit.values, ", ")),
          [](Limit& l) { l = {.min = l.allows(0) ? 0 : 1}; });
      continue;
    }
    if (limit.min > 1) add(fmt::format("under {}", limit.min), [](Limit& l) { l.min = 1; });
    if (limit.max != Limit::none)
      add(fmt::format("over {}", limit.max), [](Limit& l) { l.max = Limit::none; });
    if (limit.multiple_of > 1)
      add(fmt::format("not a multiple of {}", limit.multiple_of), [](Limit& l) { l.multiple_of = 1; });
  }
  for (const std::string& size : contract.recompiles_on) {
    all.push_back(
        {OmissionKind::recompile, size, fmt::format("most values of {}, since each one recompiles", size)});
  }
}

/// The strongest value of a rule, among those that test everything that the contract's own value tests.
std::string_view strongest_value(const RuleSpec& rule, const Contract& contract) {
  Contract stronger = contract;
  std::string_view best = *std::ranges::find(rule.values, contract.rule_text(rule.name));
  for (const std::string_view value : rule.values) {
    if (covers(rule, value, stronger)) stronger.rules[std::string(rule.name)] = best = value;
  }
  return best;
}

/// Every op admits an empty batch only if its limits allow one. Some also need a rule of this name.
constexpr std::string_view empty_batch_key = "empty_batch";

void add_empty_batch(const OpSpec& op, const Contract& contract, Omissions& all) {
  if (op.height.empty() || contract.limit(op.height).allows(0)) return;
  const auto include = [&op](Contract& c) {
    const auto rule = std::ranges::find(op.rules, empty_batch_key, &RuleSpec::name);
    if (rule != op.rules.end()) c.rules[std::string(rule->name)] = strongest_value(*rule, c);
    const auto limit = c.limits.find(std::string(op.height));
    if (limit == c.limits.end() || limit->second.min > 1) return;
    limit->second.min = 0;
    if (!limit->second.allows(0)) limit->second.values.push_back(0);
  };
  all.push_back({OmissionKind::inputs, std::string(empty_batch_key), "an empty batch", include,
                 contract.limit(op.height).min <= 1});
}

/// Adds every rule that has a stronger value. The survey later keeps only the rules that restrict inputs.
void add_rules(const OpSpec& op, const Contract& contract, Omissions& all) {
  for (const RuleSpec& rule : op.rules) {
    const std::string name(rule.name);
    const std::string_view value = strongest_value(rule, contract);
    if (name == empty_batch_key || value == contract.rule_text(name)) continue;
    all.push_back({OmissionKind::inputs, name,
                   fmt::format("the inputs that {}={} keeps away", name, contract.rule_text(name)),
                   [name, value](Contract& c) { c.rules[name] = value; }});
  }
}

void add_layouts(const OpSpec& op, const Contract& contract, const Unguarded& unguarded, Omissions& all) {
  const bool fills_rows = gets_tensor(op, contract, unguarded, [](const ArgumentSpec& argument) {
    return argument.role == Role::output && contains(argument.type, ',');
  });
  for (const std::string_view layout : op.layouts) {
    if (contains(contract.layouts, layout)) continue;
    // A layout that the contract only implies must be written out, or the new one might replace it.
    const auto include = [&op, layout](Contract& c) {
      std::vector<std::string> implied = spelled_out(op, c).layouts;
      implied.emplace_back(layout);
      for (const std::string& each : implied) {
        if (!contains(c.layouts, each)) c.layouts.push_back(each);
      }
    };
    all.push_back({OmissionKind::layout, std::string(layout), fmt::format("the layout {}", layout), include,
                   fills_rows || layout != "strided_output"});
  }
  if (contract.contiguous.empty()) return;
  all.push_back({OmissionKind::layout, "contiguous",
                 fmt::format("strides and offsets of {}", fmt::join(contract.contiguous, ", ")),
                 [](Contract& c) { c.contiguous.clear(); }});
}

void add_promises(const Contract& contract, Omissions& all) {
  if (contract.in_place) {
    all.push_back({OmissionKind::allowance, "in_place", "an input that is left unchanged",
                   [](Contract& c) { c.in_place = false; }});
  }
  if (contract.workspace == Workspace::zeroed) {
    all.push_back({OmissionKind::allowance, "workspace", "a workspace that holds garbage",
                   [](Contract& c) { c.workspace = Workspace::garbage; }});
  }
  const auto add = [&](const char* key, const char* phrase, bool Contract::*promise) {
    if (!(contract.*promise))
      all.push_back({OmissionKind::promise, key, phrase, [promise](Contract& c) { c.*promise = true; }});
  };
  add("repeatable", "repeatability", &Contract::repeatable);
  add("batch_invariant", "batch invariance", &Contract::batch_invariant);
  add("capturable", "CUDA graph capture and replay", &Contract::capturable);
}

/// Whether it takes a survey of drawn cases to tell if the omission applies.
bool needs_survey(const Omission& omission) {
  return omission.kind == OmissionKind::layout ||
         (omission.kind == OmissionKind::inputs && omission.key != empty_batch_key) ||
         (omission.kind == OmissionKind::dtype && !omission.key.starts_with("int"));
}

/// Draws cases under a contract that includes all of `asked`. An omission applies if some case is outside the
/// contract that includes all the others.
void survey_omissions(const Op& op, const Contract& contract, const std::vector<Omission*>& asked) {
  const auto with = [&](const auto& wanted) {
    Contract wider = contract;
    for (const Omission* omission : asked) {
      if (wanted(omission)) omission->include(wider);
    }
    return wider;
  };
  std::vector<Contract> without;
  for (Omission* omission : asked) {
    omission->applies = false;
    without.push_back(with([&](const Omission* other) { return other != omission; }));
  }
  const Plan plan = survey_plan(op, with([](const Omission*) { return true; }));
  Contract seen = contract;
  for (int64_t index = 0; index < surveyed_cases; ++index) {
    const Case value = case_at(plan, {0, index});
    if (!op.outside(value.recipe, seen)) continue;
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (asked[i]->applies || !op.outside(value.recipe, without[i])) continue;
      asked[i]->applies = true;
      asked[i]->include(seen);
    }
  }
}

}  // namespace

std::optional<std::string> contract_flaw(const Op& op, const Contract& contract) {
  try {
    contract_json(op.spec, contract);
    case_at(survey_plan(op, contract), {0, 0});
  } catch (const InputError& error) {
    return error.what();
  }
  return std::nullopt;
}

Omissions omissions(const Op& op, const Contract& contract, const Unguarded& unguarded) {
  const Contract full = spelled_out(op.spec, contract);
  Omissions all;
  add_arguments(op.spec, full, all);
  add_dtypes(op.spec, full, unguarded, all);
  add_sizes(contract, all);
  add_empty_batch(op.spec, full, all);
  add_rules(op.spec, contract, all);
  add_layouts(op.spec, full, unguarded, all);
  add_promises(contract, all);

  std::vector<Omission*> asked;
  Contract widest = contract;
  for (Omission& omission : all) {
    if (!omission.include || omission.kind == OmissionKind::size) continue;
    Contract wider = needs_survey(omission) ? widest : contract;
    omission.include(wider);
    // A promise does not apply if it would switch a check off. For example, a sampler that promises equal
    // draws for equal calls cannot be checked for independent draws.
    omission.applies =
        omission.applies && !contract_flaw(op, wider) &&
        (omission.kind != OmissionKind::promise || lost_coverage(op.spec, contract, wider).empty());
    if (!omission.applies || !needs_survey(omission)) continue;
    asked.push_back(&omission);
    widest = std::move(wider);
  }
  if (!asked.empty()) survey_omissions(op, with_small_sizes(contract), asked);
  std::erase_if(all, [](const Omission& omission) {
    return !omission.applies && omission.kind == OmissionKind::inputs && omission.key != empty_batch_key;
  });
  return all;
}

}  // namespace warpsift
