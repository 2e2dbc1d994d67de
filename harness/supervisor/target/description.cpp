#include "harness/supervisor/target/description.hpp"

#include <fmt/format.h>

#include <set>

#include "harness/schema/op.hpp"
#include "harness/shared/status_page.hpp"
#include "model/assignment.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

/// The entry point's outputs that are not in `names`. A target may list the outputs that it fills in place,
/// without knowing which others the op has.
std::vector<std::string> outputs_besides(const std::vector<std::string>& names, const Entry& entry) {
  std::vector<std::string> outputs;
  for (const ArgumentSpec& argument : entry.op->spec.arguments) {
    const bool passed = !argument.optional || entry.contract.takes(argument.name);
    if (argument.role == Role::output && passed && !contains(names, argument.name)) {
      outputs.emplace_back(argument.name);
    }
  }
  return outputs;
}

Json description_json(const Reply& hello, const std::string& source) {
  Json json = parse_json(hello.description, source);
  if (!hello.about.empty()) json.merge_patch(parse_json(hello.about, source));
  return json;
}

/// Reads the key "ops", which has the schema of each op that the target defines, by name.
std::vector<std::shared_ptr<const Op>> read_ops(Field& field, const std::string& target) {
  std::map<std::string, Json> schemas;
  field.optional("ops", schemas);
  std::vector<std::shared_ptr<const Op>> ops;
  for (const auto& [name, schema] : schemas) {
    ops.push_back(defined_op(schema, fmt::format("{}: op {:.60}", target, name)));
    field.check(ops.back()->spec.name == name, "ops", "each schema must stand under its own name");
  }
  return ops;
}

}  // namespace

void DescribedEntry::read(Field& field, const std::vector<std::shared_ptr<const Op>>& defined) {
  std::string op_name;
  std::vector<std::string_view> op_names;
  for (const Op& op : all_ops()) op_names.push_back(op.spec.name);
  for (const std::shared_ptr<const Op>& op : defined) op_names.push_back(op->spec.name);
  field.required("name", entry.name);
  field.check(!entry.name.empty(), "name", "must not be empty");
  field.required("op", op_name);
  field.check_choice("op", op_name, op_names);
  const auto own = std::ranges::find(defined, op_name, [](const auto& op) { return op->spec.name; });
  entry.op = own != defined.end() ? *own : find_op(op_name);
  entry.contract = default_contract(entry.op->spec);
  field.member("contract", [&](Field& member) { bind_contract(member, entry.op->spec, entry.contract); });
  field.optional("unavailable", unavailable);
  field.optional("unguarded", unguarded);
  std::optional<std::vector<std::string>> guarded;
  field.optional("guarded", guarded);
  if (guarded) unguarded = outputs_besides(*guarded, entry);
  field.optional("cases", cases);
  if (cases) field.check_range("cases", *cases, 1, 100'000'000);
  field.optional("digest", digest);
  field.optional("keywords", keywords);
  field.optional("left_out", left_out);
  for (const auto& [key, reason] : left_out)
    field.check(!reason.empty(), "left_out", fmt::format("the reason for {} must not be empty", key));
}

Description read_description(const Reply& hello, const std::string& target) {
  const std::string source = fmt::format("the description of {}", target);
  Description description;
  const auto read = [&](Field& field) {
    description.info.fields(field);
    field.optional("notes", description.notes);
    const std::vector<std::shared_ptr<const Op>> defined = read_ops(field, target);
    const auto read_entries = [&](std::string_view key, std::vector<DescribedEntry>& described_entries) {
      return field.member(key, [&](Field& list) {
        list.bind_each(described_entries, [&](Field& item, DescribedEntry& described) {
          item.object([&] { described.read(item, defined); });
        });
      });
    };
    field.check(read_entries("entries", description.entries), "entries", "is missing");
    read_entries("withheld", description.withheld);
    field.check(!description.entries.empty() && description.entries.size() <= StatusPage::most_entries,
                "entries", "must hold 1 to 255 entry points");
    std::set<std::string> names;
    for (const DescribedEntry& described : description.entries)
      field.check(names.insert(described.entry.name).second, "entries",
                  fmt::format("two are named {}", described.entry.name));
  };
  Field::read(description_json(hello, source), source,
              [&](Field& field) { field.object([&] { read(field); }); });
  return description;
}

bool define_same_ops(const Reply& first, const Reply& second, const std::string& target) {
  // The texts are nearly always equal, and then need no parsing.
  if (first.description == second.description && first.about == second.about) return true;
  const auto schemas = [&](const Reply& hello) {
    const Json json = description_json(hello, fmt::format("the description of {}", target));
    return json.contains("ops") ? compact_text(json["ops"]) : "";
  };
  return schemas(first) == schemas(second);
}

void override_contracts(std::vector<DescribedEntry>& described_entries, const std::string& assignment) {
  const std::string source = "--contract " + assignment;
  const std::string key = top_key(assignment);
  std::set<std::string> known;
  for (DescribedEntry& described : described_entries) {
    const OpSpec& op = described.entry.op->spec;
    Json json = contract_json(op, described.entry.contract);
    for (auto item = json.begin(); item != json.end(); ++item) known.insert(item.key());
    if (!json.contains(key)) continue;
    assign(json, assignment, source);
    if (key == "limits") described.entry.contract.limits.clear();
    Field::read(Json{{key, json[key]}}, source,
                [&](Field& field) { bind_contract(field, op, described.entry.contract); });
  }
  if (!known.contains(key)) {
    throw InputError(fmt::format("{}: no selected entry point has this key; {}", source,
                                 suggestion(key, std::vector<std::string_view>(known.begin(), known.end()))));
  }
}

bool has_contract_key(const OpSpec& op, const std::string& assignment) {
  return contract_json(op, default_contract(op)).contains(top_key(assignment));
}

Json contract_json(const OpSpec& op, const Contract& contract) {
  Contract copy = contract;
  return Field::write([&](Field& field) { bind_contract(field, op, copy); });
}

}  // namespace warpsift
