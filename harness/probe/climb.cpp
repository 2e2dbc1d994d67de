#include "harness/probe/climb.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/probe/rules.hpp"
#include "harness/run/cases.hpp"
#include "model/contract_changes.hpp"
#include "model/json.hpp"

namespace warpsift::probing {
namespace {

using Kind = Omission::Kind;

/// A tighter bound counts as shown once it lets this many undecided cases pass, and fails none.
constexpr int64_t least_decided_cases = 4;
constexpr std::size_t most_open_cases = 64;

bool launches_twice(const Case& value) { return value.steps == std::vector<Step>(2); }

/// Whether a case asks for the `batch` check. Every op with that check stores the request under this key.
bool launches_rows_alone(const Case& value) { return case_json(value)["recipe"].contains("alone"); }

Cases admitted_by(const Contract& contract, Cases cases) {
  std::erase_if(cases, [&](const Case& value) { return outside(value, contract).has_value(); });
  return cases;
}

}  // namespace

Trial Climb::recall(const Contract& contract) {
  return trials_.run(contract, admitted_by(contract, refutations_), Until::wrong_result);
}

Attempt& Climb::record_of(const Change& change) {
  const auto found = std::ranges::find(attempts_, change.setting,
                                       [](const Attempt& attempt) { return attempt.change.setting; });
  return found != attempts_.end() ? *found : attempts_.emplace_back(Attempt{change});
}

Trial Climb::trial_of(const Contract& next, const Change& change, const Picker& picker) {
  const Until until = effort_.quick ? Until::any_failure : Until::wrong_result;
  Trial trial = recall(next);
  trials_.extend(trial, next, admitted_by(next, refutations_by_key_[change.key]), until);
  if (trial.misbehaved()) return trial;
  if (!picker || passed_own_cases_.contains(change.setting))
    return trial.culprit ? trial : Trial{.standing = Standing::holds};

  // The remembered cases may lack what the change adds, so passing them shows nothing.
  if (!trial.culprit) trial = {};
  trials_.extend(trial, next, picker(next), until);
  // A target may decline a few calls because of a limit on several sizes together. If it declines many, it
  // does not support the input.
  if (trial.holds() && trial.declined * (declines_ ? 1 : 36) > 4 * std::ssize(trial.passed)) {
    trial.standing = Standing::refused;
    trial.summary = trial.why_declined;
  }
  return trial;
}

std::optional<Contract> Climb::attempt(const Change& change, const Picker& picker) {
  Attempt& record = record_of(change);
  record.adopted = false;
  // Another crash would cost as much as the first, and tell no more.
  if (record.standing == Standing::crashed) return std::nullopt;
  Contract next = change.applied_to(contract_);
  if (const auto flaw = contract_flaw(trials_.op(), next)) {
    record.standing = Standing::untried;
    record.summary = *flaw;
    return std::nullopt;
  }

  Trial trial = trial_of(next, change, picker);
  const bool admits_culprit = trial.culprit && outside(*trial.culprit, contract_);
  if (trial.culprit) {
    Cases& own = refutations_by_key_[change.key];
    if (trial.misbehaved() && trial.standing != Standing::crashed) own.insert(own.begin(), *trial.culprit);
    if (admits_culprit) record.on_inputs = true;
  }
  if (admits_culprit && trial.standing == Standing::wrong && !effort_.quick) {
    for (const Contract& variant : variants_for(trials_.op(), next, change, declared_)) {
      if (outside(*trial.culprit, variant)) continue;
      Trial second = trials_.run(variant, {*trial.culprit}, Until::any_failure);
      if (second.holds()) second = trial_of(variant, change, picker);
      if (!second.holds()) continue;
      // The variant also changes what is right on the inputs that were admitted before.
      trials_.extend(second, variant, any_cases(effort_.cases / 4)(variant), Until::any_failure);
      if (!second.holds()) continue;
      trial = std::move(second);
      next = variant;
      break;
    }
  }

  record.standing = trial.standing;
  record.summary = trial.holds() ? "" : trial.summary;
  record.check = trial.check;
  if (!trial.passed.empty() || !trial.holds()) record.passed = std::ssize(trial.passed);
  if (!trial.holds()) return std::nullopt;
  if (picker) passed_own_cases_.insert(change.setting);
  return next;
}

bool Climb::adopt(const Change& change, const Picker& picker) {
  std::optional<Contract> next = attempt(change, picker);
  if (!next) return false;
  contract_ = std::move(*next);
  record_of(change).adopted = true;
  return true;
}

Climb::Picker Climb::beyond(const Contract& narrower, bool also_large) const {
  return [this, narrower, also_large](const Contract& next) {
    const auto is_new = [&](const Case& value) { return outside(value, narrower).has_value(); };
    Cases cases = trials_.draw(next, Scale::small, std::max<int64_t>(effort_.cases / 8, 12), 0, is_new);
    if (also_large) {
      std::ranges::move(trials_.draw(next, Scale::large, effort_.large_cases(), 0, is_new),
                        std::back_inserter(cases));
    }
    return cases;
  };
}

Climb::Picker Climb::having(bool (*feature)(const Case&)) const {
  // Only larger batches and longer rows change the order of a sum, so these promises need large cases.
  return [this, feature](const Contract& next) {
    Cases cases = trials_.draw(next, Scale::small, std::max<int64_t>(effort_.cases / 8, 12), 0, feature);
    std::ranges::move(trials_.draw(next, Scale::large, effort_.large_cases(), 0, feature),
                      std::back_inserter(cases));
    return cases;
  };
}

Climb::Picker Climb::any_cases(int64_t count) const {
  return [this, count](const Contract& next) {
    return trials_.draw(next, Scale::small, std::max<int64_t>(count, 1));
  };
}

Contract Climb::restored(Contract lenient, bool declines) {
  declines_ = declines;
  contract_ = std::move(lenient);
  for (const Change& change : changes_back(trials_.op(), contract_, declared_)) {
    // A target that declines a whole dtype leaves no failed case to remember.
    const Picker picker = beyond(contract_);
    const bool is_dtype = value_named<DType>(change.key) && !picker(change.applied_to(contract_)).empty();
    adopt(change, is_dtype ? picker : nullptr);
  }
  return contract_;
}

void Climb::loosen_limit(const Omission& omission) {
  const std::string& size = omission.key;
  const Limit lifted = change_of(omission).applied_to(contract_).limit(size);
  if (adopt(change_of(omission), beyond(contract_, true)) || effort_.quick) return;
  // If the limit cannot be lifted altogether, it may still be loosened by powers of two.
  while (record_of(change_of(omission)).standing != Standing::untried) {
    Limit limit = contract_.limit(size);
    std::string setting;
    if (!limit.values.empty()) return;
    if (limit.max * 2 < lifted.max) {
      setting = fmt::format("{} from {} to {}", size, limit.max + 1, limit.max * 2);
      limit.max *= 2;
    } else if (limit.multiple_of % 2 == 0 && limit.multiple_of / 2 > lifted.multiple_of) {
      setting = fmt::format("{} a multiple of {}", size, limit.multiple_of /= 2);
    } else {
      return;
    }
    if (!adopt({size, setting, [=](Contract& c) { c.limits[size] = limit; }}, beyond(contract_, true)))
      return;
  }
}

void Climb::widen(const RuleSpec& rule) {
  // A stronger value may promise more without admitting new inputs. It is then tried on the inputs that any
  // value has added.
  const Picker picker = beyond(contract_);
  Values failed;
  for (const std::string_view value : weakest_first(rule, contract_)) {
    const auto is_implied = [&](std::string_view other) { return implies(rule, value, other, contract_); };
    if (value == contract_.rule_text(rule.name) || !covers(rule, value, contract_) ||
        std::ranges::any_of(failed, is_implied)) {
      continue;
    }
    const Change change = change_of(rule, value);
    const Picker newest = beyond(contract_);
    const auto pick = [&](const Contract& next) {
      Cases cases = newest(next);
      return cases.empty() ? picker(next) : cases;
    };
    record_of(change).on_inputs = true;
    if (!adopt(change, pick) && record_of(change).standing != Standing::untried) failed.push_back(value);
  }
}

void Climb::include(const Omission& omission) {
  const Change change = change_of(omission);
  const OpSpec& op = trials_.op().spec;
  const auto rule = std::ranges::find(op.rules, omission.key, &RuleSpec::name);
  if (omission.kind == Kind::inputs && omission.key != "empty_batch") return widen(*rule);
  record_of(change).on_inputs = omission.kind < Kind::allowance;
  if (omission.kind == Kind::size) {
    loosen_limit(omission);
  } else if (omission.key == "capturable" && !effort_.graphs) {
    record_of(change).summary = "this device cannot capture a graph";
  } else if (omission.key == "repeatable") {
    adopt(change, having(launches_twice));
  } else if (omission.key == "batch_invariant") {
    adopt(change, having(launches_rows_alone));
  } else if (omission.kind == Kind::allowance) {
    adopt(change, any_cases(effort_.cases / 2));
  } else {
    // Without a stride, only a large batch reaches a far offset.
    const bool needs_large =
        omission.kind == Kind::layout && beyond(contract_)(change.applied_to(contract_)).empty();
    adopt(change, beyond(contract_, needs_large));
  }
}

bool Climb::decides_open_cases(const Contract& next) {
  if (!open_cases_) open_cases_ = any_cases(effort_.cases)(contract_);
  // Rules that were tightened since the last time may have decided some of them.
  open_cases_ = trials_.run(contract_, admitted_by(contract_, *open_cases_), Until::any_failure).undecided;
  if (open_cases_->size() > most_open_cases) open_cases_->resize(most_open_cases);
  const Trial trial = trials_.run(next, *open_cases_, Until::any_failure);
  return trial.holds() && std::ssize(trial.passed) - std::ssize(trial.undecided) >= least_decided_cases;
}

Values Climb::fitting_values(const RuleSpec& rule) {
  const std::string now = contract_.rule_text(rule.name);
  Values fitting;
  Values failed;
  const auto try_value = [&](std::string_view value) {
    const auto is_implied = [&](std::string_view other) { return implies(rule, value, other, contract_); };
    if (std::ranges::any_of(failed, is_implied)) return;
    const Change change = change_of(rule, value);
    if (record_of(change).on_inputs && covers(rule, value, contract_)) return;
    const bool fits = attempt(change, any_cases(rule.probed ? effort_.cases : effort_.cases / 4)).has_value();
    (fits ? fitting : failed).push_back(value);
  };
  const Values values = weakest_first(rule, contract_);
  for (const std::string_view value : values) {
    if (value != now && covers(rule, value, contract_)) try_value(value);
  }
  if (effort_.quick && fitting.empty()) return fitting;
  for (const std::string_view value : values) {
    if (implies(rule, now, value, contract_)) {
      fitting.push_back(value);
    } else if (!covers(rule, value, contract_)) {
      try_value(value);
    }
  }
  std::ranges::sort(fitting, {},
                    [&](std::string_view value) { return std::ranges::find(rule.values, value); });
  return fitting;
}

bool Climb::tighten(const RuleSpec& rule) {
  const Op& op = trials_.op();
  const bool hidden = is_hidden(rule, contract_);
  const std::string name(rule.name);
  if (effort_.skipped_keys.contains(name) || (effort_.quick && (hidden || !rule.probed))) return false;
  RuleFit& fit = rules_.emplace_back(RuleFit{&rule, {}, hidden, effort_.input_rules.contains(name)});
  const auto is_own = [&](const Attempt& attempt) { return attempt.change.key == name; };
  const bool idle = fit.on_inputs && contains(weakest_values(rule, contract_), contract_.rule_text(name)) &&
                    std::ranges::none_of(attempts_, is_own);
  if (idle || !has_subject(rule, spelled_out(op.spec, contract_)) || (effort_.quick && fit.on_inputs))
    return false;
  fit.values = fitting_values(rule);

  // If two values that contradict each other both fit, no case has told them apart.
  const auto is_shown = [&](std::string_view value) {
    const bool uncontested = std::ranges::all_of(fit.values, [&](std::string_view other) {
      return implies(rule, value, other, contract_) || implies(rule, other, value, contract_);
    });
    if (hidden || fit.on_inputs || !uncontested) return false;
    return rule.probed || fit.values.size() < rule.values.size() ||
           decides_open_cases(with_rule(contract_, rule, value));
  };
  Values stronger = weakest_first(rule, contract_);
  std::erase_if(stronger, [&](std::string_view value) {
    return !contains(fit.values, value) || implies(rule, contract_.rule_text(name), value, contract_);
  });
  for (auto value = stronger.rbegin(); value != stronger.rend(); ++value) {
    Attempt& record = record_of(change_of(rule, *value));
    if (!covers(rule, *value, contract_)) continue;
    if (!is_shown(*value)) {
      record.standing = Standing::unproven;
      continue;
    }
    record.adopted = true;
    contract_ = with_rule(contract_, rule, *value);
    return true;
  }
  return false;
}

void Climb::include_all(bool promises) {
  const Op& op = trials_.op();
  std::set<std::string> settled = effort_.skipped_keys;
  // Something that no case had may occur once something else is admitted. For example, a far offset needs a
  // stride.
  for (bool widened = true; widened;) {
    const Contract before = contract_;
    std::set<std::string> tried;
    for (const Omission& omission : omissions(op, before, effort_.unguarded)) {
      if (!omission.include || !omission.applies || settled.contains(omission.key)) continue;
      if ((omission.kind == Kind::promise) != promises) continue;
      include(omission);
      tried.insert(omission.key);
    }
    for (const Attempt& attempt : attempts_) {
      if (tried.contains(attempt.change.key) && attempt.standing != Standing::untried)
        settled.insert(attempt.change.key);
    }
    widened = !lost_coverage(op.spec, contract_, before).empty();
  }
}

Contract Climb::climbed(Contract start, bool declines) {
  const Op& op = trials_.op();
  contract_ = std::move(start);
  declines_ = declines;
  include_all(false);

  // A value that failed may hold once another rule has changed. For example, keep_all holds beside
  // first_argmax.
  for (bool changed = true; std::exchange(changed, false);) {
    rules_.clear();
    for (const RuleSpec& rule : op.spec.rules) changed |= tighten(rule);
  }
  include_all(true);
  return contract_;
}

}  // namespace warpsift::probing
