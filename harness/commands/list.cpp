#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/installation.hpp"
#include "harness/supervisor/session.hpp"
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

void print_op(const OpSpec& op) {
  std::vector<std::vector<std::string>> rows;
  for (const ArgumentSpec& argument : op.arguments) {
    rows.push_back({std::string(argument.name),
                    fmt::format("{}{}", argument.optional ? "optional " : "", name_of(argument.role)),
                    argument.type, printable(argument.meaning)});
  }
  fmt::print("{}{}{}\n\nArguments\n{}\nRules (the default is starred)\n", op.name,
             op.summary.empty() ? "" : ": ", printable(op.summary), table(rows));

  rows.clear();
  for (const RuleSpec& rule : op.rules) {
    std::vector<std::string> values(rule.values.begin(), rule.values.end());
    *std::ranges::find(values, rule.fallback) += '*';
    rows.push_back({std::string(rule.name), fmt::to_string(fmt::join(values, " | "))});
    rows.push_back({"", printable(rule.meaning)});
  }
  fmt::print("{}\nLayouts: {}\nSizes: {}\n\n", table(rows), fmt::join(op.layouts, ", "),
             fmt::join(op.sizes, ", "));
}

void print_target(const Settings& settings) {
  Session session(settings);
  const Report report = session.snapshot();
  for (std::size_t index = 0; index < report.entries.size(); ++index) {
    const Offer& offer = session.offer(index);
    const OpSpec& op = offer.entry.op->spec;
    fmt::print("{} ({}){}\n", printable(offer.entry.name), op.name,
               offer.unavailable.empty() ? "" : ", not runnable here: " + printable(offer.unavailable));
    std::vector<std::vector<std::string>> rows;
    const Json contract = contract_json(op, offer.entry.contract);
    for (auto item = contract.begin(); item != contract.end(); ++item) {
      if (!item->empty()) rows.push_back({item.key(), compact_text(*item)});
    }
    fmt::print("{}\n", table(rows));
  }
  for (const Op* op : selected_ops(settings.ops, session.offers())) {
    if (!find_op(op->spec.name)) print_op(op->spec);
  }
}

}  // namespace

void list(const Settings& settings, bool describe_target) {
  if (describe_target) return print_target(settings);
  if (settings.ops.empty()) return print_overview();
  for (const Op* op : selected_ops(settings.ops)) print_op(op->spec);
}

void print_template(const std::string& op, const std::string& language) {
  if (op != "op" && !find_op(op)) {
    throw InputError(
        fmt::format("\"{}\" is a family; name one op, such as {}", op, selected_ops({op})[0]->spec.name));
  }
  fmt::print("{}", read_file(share_folder() / "templates" / (op + (language == "cuda" ? ".cu" : ".py"))));
}

}  // namespace warpsift
