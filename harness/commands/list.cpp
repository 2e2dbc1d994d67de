#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/target/installation.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

void print_overview() {
  std::vector<std::vector<std::string>> rows;
  for (const Op& op : all_ops()) rows.push_back({std::string(op.spec.name), std::string(op.spec.summary)});
  fmt::print("Ops\n{}\nTargets\n", table(rows));

  rows = {{"builtin", "the bundled kernels"}};
  for (const std::string& id : built_faults()) rows.push_back({"fault:" + id, "a kernel with a known bug"});
  for (const std::string& library : adapted_libraries()) {
    rows.push_back({library, fmt::format("the installed library, or a checkout as {}@PATH", library)});
  }
  rows.push_back({"PLUGIN.so", "your CUDA kernel"});
  rows.push_back({"FILE.py:FUNCTION", "your Python kernel"});
  fmt::print(
      "{}\nAdd --op for an op's arguments and rules, or --target for its entry points and contracts.\n",
      table(rows));
}

/// The meaning of an argument or a rule, indented, with each of its lines wrapped at a word.
std::string meaning_text(std::string_view meaning) {
  constexpr std::size_t width = 100;
  std::string text;
  std::istringstream lines(printable(meaning));
  for (std::string line; std::getline(lines, line);) {
    while (!line.empty()) {
      const std::size_t end = line.size() <= width ? line.size() : std::min(line.rfind(' ', width), width);
      text += fmt::format("      {}\n", line.substr(0, end));
      line.erase(0, line.find_first_not_of(' ', end));
    }
  }
  return text;
}

void print_op(const OpSpec& op) {
  fmt::print("{}{}{}\n\nArguments\n", op.name, op.summary.empty() ? "" : ": ", printable(op.summary));
  for (const ArgumentSpec& argument : op.arguments) {
    fmt::print("  {}: {}{}, {}\n{}", argument.name, argument.optional ? "optional " : "",
               name_of(argument.role), argument.type, meaning_text(argument.meaning));
  }
  fmt::print("\nRules (the default is starred)\n");
  for (const RuleSpec& rule : op.rules) {
    std::vector<std::string> values(rule.values.begin(), rule.values.end());
    *std::ranges::find(values, rule.fallback) += '*';
    fmt::print("  {}: {}\n{}", rule.name, fmt::join(values, " | "), meaning_text(rule.meaning));
  }
  fmt::print("\nLayouts: {}\nSizes: {}\n\n", fmt::join(op.layouts, ", "), fmt::join(op.sizes, ", "));
}

Json op_json(const OpSpec& op) {
  Json json{{"name", op.name},
            {"summary", op.summary},
            {"arguments", Json::array()},
            {"dtypes", json_of(op.dtypes)},
            {"layouts", op.layouts},
            {"sizes", op.sizes},
            {"rules", Json::array()},
            {"refused_keys", Json::array()},
            {"default_contract", contract_json(op, default_contract(op))}};
  for (const ArgumentSpec& argument : op.arguments) {
    json["arguments"].push_back({{"name", argument.name},
                                 {"role", name_of(argument.role)},
                                 {"optional", argument.optional},
                                 {"may_be_scalar", argument.may_be_scalar},
                                 {"type", argument.type},
                                 {"meaning", argument.meaning}});
  }
  for (const RuleSpec& rule : op.rules) {
    json["rules"].push_back({{"name", rule.name},
                             {"values", rule.values},
                             {"default", rule.fallback},
                             {"meaning", rule.meaning}});
  }
  for (const UncheckedKey& refused : op.unchecked) {
    json["refused_keys"].push_back(
        {{"key", refused.key}, {"always", refused.applies == nullptr}, {"cause", refused.cause}});
  }
  return json;
}

}  // namespace

void print_target(const Invocation& invocation, const RunOptions& options) {
  const Session session(invocation, options);
  const Target& target = session.target;
  for (const DescribedEntry& described : target.described_entries()) {
    const OpSpec& op = described.entry.op->spec;
    fmt::print(
        "{} ({}){}\n", printable(described.entry.name), op.name,
        described.unavailable.empty() ? "" : ", not runnable here: " + printable(described.unavailable));
    std::vector<std::vector<std::string>> rows;
    const Json contract = contract_json(op, described.entry.contract);
    for (auto item = contract.begin(); item != contract.end(); ++item) {
      if (!item->empty()) rows.push_back({item.key(), compact_text(*item)});
    }
    fmt::print("{}\n", table(rows));
  }
  for (const Op* op : selected_ops(options.target.selection.ops, target.described_entries())) {
    if (!find_op(op->spec.name)) print_op(op->spec);
  }
}

void print_ops(const std::vector<std::string>& names) {
  if (names.empty()) return print_overview();
  for (const Op* op : selected_ops(names)) print_op(op->spec);
}

void print_ops_as_json(const std::vector<std::string>& names) {
  Json ops = Json::array();
  for (const Op* op : selected_ops(names)) ops.push_back(op_json(op->spec));
  fmt::print("{}\n", ops.dump(2));
}

void print_template(const std::string& op, const std::string& language) {
  if (op != "op" && !find_op(op)) {
    throw InputError(
        fmt::format("\"{}\" is a family; name one op, such as {}", op, selected_ops({op})[0]->spec.name));
  }
  fmt::print("{}", read_file(share_folder() / "templates" / (op + (language == "cuda" ? ".cu" : ".py"))));
}

}  // namespace warpsift
