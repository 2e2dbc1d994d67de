#include "harness/probe/declaration.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/json.hpp"

namespace warpsift::probing {
namespace {

/// The contract's limits as JSON. A limit without a minimum inherits the op's, so a minimum of 0 may have to
/// be written out.
Json limits_of(const OpSpec& op, const Contract& contract) {
  Json limits = Json::object();
  for (const auto& [size, limit] : contract.limits) {
    Json json = json_of(limit);
    const int64_t usual = op.defaults.limit(size).min;
    if (limit.min != usual) json["min"] = limit.min;
    if (limit.min == usual || (limit.min == 1 && size != op.height)) json.erase("min");
    if (!json.empty()) limits[size] = std::move(json);
  }
  return limits;
}

/// JSON with spaces after its separators. With `python`, booleans are spelt True and False.
std::string literal(const Json& json, bool python) {
  if (json.is_boolean() && python) return json.get<bool>() ? "True" : "False";
  if (!json.is_structured()) return compact_text(json);
  std::vector<std::string> items;
  for (auto item = json.begin(); item != json.end(); ++item)
    items.push_back((json.is_object() ? fmt::format("\"{}\": ", item.key()) : "") + literal(*item, python));
  return json.is_object() ? fmt::format("{{{}}}", fmt::join(items, ", "))
                          : fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

Json declaration_of(const DescribedEntry& described, const ProbeResult& result) {
  const OpSpec& op = described.entry.op->spec;
  const Json found = contract_json(op, *result.contract);
  const Json usual = contract_json(op, default_contract(op));
  Json declaration = Json::object();
  Json told_apart = Json::object();
  for (auto item = found.begin(); item != found.end(); ++item) {
    const bool is_told_apart = std::ranges::any_of(result.rules, [&](const RuleFit& fit) {
      return fit.rule->name == item.key() && fit.rule->probed && !fit.on_inputs && !fit.values.empty() &&
             fit.values.size() < fit.rule->values.size();
    });
    if (item.key() == "may_refuse") continue;
    if (item.key() == "limits") {
      if (Json limits = limits_of(op, *result.contract); !limits.empty()) declaration["limits"] = limits;
    } else if (is_told_apart) {
      told_apart[item.key()] = *item;
    } else if (*item != usual[item.key()]) {
      declaration[item.key()] = *item;
    }
  }
  declaration.update(told_apart);
  return declaration;
}

std::string python_declaration(const DescribedEntry& described, const Json& declaration) {
  std::vector<std::string> parts{fmt::format("\"{}\"", described.entry.op->spec.name)};
  parts.insert(parts.end(), described.keywords.begin(), described.keywords.end());
  for (auto item = declaration.begin(); item != declaration.end(); ++item)
    parts.push_back(fmt::format("{}={}", item.key(), literal(*item, true)));
  return fmt::format("@warpsift.target({})", fmt::join(parts, ", "));
}

std::string plugin_declaration(const Json& declaration) { return literal(declaration, false); }

}  // namespace warpsift::probing
