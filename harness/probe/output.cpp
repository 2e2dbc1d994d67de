#include "harness/probe/output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/probe/declaration.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift::probing {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string listed(std::string_view label, const std::vector<std::string>& items) {
  return items.empty() ? "" : fmt::format("  {}: {}\n", label, fmt::join(items, ", "));
}

std::string values_text(const RuleFit& fit) {
  if (fit.values.size() == fit.rule->values.size()) return "(all fit)";
  if (!fit.hidden) return fmt::to_string(fmt::join(fit.values, ", "));
  std::vector<std::string_view> ruled_out = fit.rule->values;
  std::erase_if(ruled_out, [&](std::string_view value) { return contains(fit.values, value); });
  return fmt::format("not {}", fmt::join(ruled_out, " or "));
}

std::string rules_text(const Contract& declared, const ProbeResult& result) {
  Rows rows{{"rule", "declared", "found", "values that fit"}};
  std::vector<std::string> idle;
  std::string_view lacking;
  for (const RuleFit& fit : result.rules) {
    const std::string name(fit.rule->name);
    if (fit.values.empty()) {
      idle.push_back(name);
      continue;
    }
    rows.push_back({name, declared.rule_text(name), result.contract->rule_text(name), values_text(fit)});
    if (fit.hidden) lacking = fit.rule->shown_by;
  }
  std::string text = (rows.size() > 1 ? table(rows) : "") + listed("No case depends on", idle);
  if (!lacking.empty())
    text += fmt::format("  Without {}, cases rule values out but cannot tell the others apart.\n", lacking);
  return text;
}

template <class Wanted>
std::string attempts_text(std::string_view heading, const ProbeResult& result, const Wanted& wanted) {
  std::string text;
  for (const Attempt& attempt : result.attempts) {
    if (wanted(attempt)) text += fmt::format("    {}: {}\n", attempt.change.setting, attempt.summary);
  }
  return text.empty() ? "" : fmt::format("  {}:\n{}", heading, text);
}

/// Whether a failed attempt only shows that the kernel follows another convention. That is so for a rule's
/// value that fails on inputs which were admitted anyway.
bool is_convention(const Attempt& attempt) {
  return attempt.change.rule != nullptr && (!attempt.on_inputs || attempt.change.rule->rankings.empty());
}

std::string failures_text(const ProbeResult& result) {
  const auto section = [&](std::string_view heading, Standing standing) {
    return attempts_text(heading, result, [&](const Attempt& attempt) {
      return attempt.standing == standing && (standing != Standing::wrong || !is_convention(attempt));
    });
  };
  return attempts_text("Rules that it does not follow", result,
                       [](const Attempt& a) { return a.standing == Standing::wrong && is_convention(a); }) +
         section("Refuses cleanly", Standing::refused) + section("Gets silently wrong", Standing::wrong) +
         section("Crashes or hangs", Standing::crashed) + section("Not tried", Standing::untried);
}

template <class Wanted>
std::vector<std::string> settings_of(const ProbeResult& result, const Wanted& wanted) {
  std::vector<std::string> settings;
  for (const Attempt& attempt : result.attempts) {
    if (wanted(attempt)) settings.push_back(attempt.change.setting);
  }
  return settings;
}

bool is_undeclared(const DescribedEntry& described, const Attempt& attempt) {
  return attempt.adopted && !has_already(described.entry.op->spec, described.entry.contract, attempt.change);
}

}  // namespace

Gaps gaps_of(const DescribedEntry& described, const ProbeResult& result) {
  Gaps gaps;
  const auto add = [&](std::vector<std::string>& keys, const std::string& key) {
    if (!described.left_out.contains(key) && !contains(keys, key)) keys.push_back(key);
  };
  for (const Omission& omission :
       omissions(*described.entry.op, described.entry.contract, described.unguarded)) {
    if (omission.needs_reason()) add(gaps.unexplained, omission.key);
  }
  for (const Attempt& attempt : result.attempts) {
    if (is_undeclared(described, attempt)) add(gaps.undeclared, attempt.change.key);
  }
  return gaps;
}

std::string result_text(const DescribedEntry& described, const ProbeResult& result) {
  std::string text;
  if (!result.defect.empty()) {
    text += fmt::format("  No candidate fits{}. As declared: {}\n",
                        result.contract ? " all that is declared" : "", result.defect);
  }
  for (const std::string& remark : result.remarks) text += fmt::format("  {}\n", remark);
  if (!result.contract) return printable(text);

  text += rules_text(described.entry.contract, result);
  text += listed("Holds, and is not declared",
                 settings_of(result, [&](const Attempt& a) { return is_undeclared(described, a); }));
  text += listed("Passes, but these cases cannot show that it holds",
                 settings_of(result, [](const Attempt& a) { return a.standing == Standing::unproven; }));
  text += failures_text(result);
  const Json declaration = declaration_of(described, result);
  return printable(text + fmt::format("  Python: {}\n  Plugin: {}\n",
                                      python_declaration(described, declaration),
                                      plugin_declaration(declaration)));
}

std::string gaps_text(const Gaps& gaps, const ProbeResult& result) {
  if (!gaps.any()) return "  All that it leaves out has a reason.\n";
  ProbeResult relevant = result;
  std::erase_if(relevant.attempts,
                [&](const Attempt& a) { return !contains(gaps.unexplained, a.change.key); });
  return printable(listed("Left out without a reason", gaps.unexplained) +
                   listed("Holds, and is not declared",
                          settings_of(result, [](const Attempt& attempt) { return attempt.adopted; })) +
                   failures_text(relevant));
}

Json result_json(const DescribedEntry& described, const ProbeResult& result, const Gaps& gaps) {
  Json json{{"name", described.entry.name}, {"op", described.entry.op->spec.name}};
  if (!result.obstacle.empty()) json["unavailable"] = result.obstacle;
  if (!result.defect.empty()) json["defect"] = result.defect;
  if (result.contract) json["declaration"] = declaration_of(described, result);
  json["unexplained"] = gaps.unexplained;
  json["undeclared"] = gaps.undeclared;
  Json& attempts = json["attempts"] = Json::array();
  for (const Attempt& attempt : result.attempts) {
    attempts.push_back({{"key", attempt.change.key},
                        {"setting", attempt.change.setting},
                        {"outcome", name_of(attempt.standing)},
                        {"passed", attempt.passed},
                        {"summary", attempt.summary}});
  }
  return json;
}

}  // namespace warpsift::probing
