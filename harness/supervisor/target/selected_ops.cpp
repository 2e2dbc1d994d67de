#include "harness/supervisor/target/selected_ops.hpp"

#include <fmt/format.h>

#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

std::string_view family_of(const Op& op) { return op.spec.name.substr(0, op.spec.name.find('.')); }

}  // namespace

bool selects(const std::vector<std::string>& words, const Op& op) {
  return words.empty() || contains(words, op.spec.name) || contains(words, family_of(op));
}

bool selects(const EntrySelection& selection, const Entry& entry) {
  return selects(selection.ops, *entry.op) &&
         (selection.entries.empty() || contains(selection.entries, entry.name));
}

std::vector<const Op*> selected_ops(const std::vector<std::string>& words,
                                    const std::vector<DescribedEntry>& described) {
  std::vector<std::string_view> known;
  std::vector<const Op*> ops;
  const auto add = [&](const Op& op) {
    if (contains(known, op.spec.name)) return;
    if (!contains(known, family_of(op))) known.push_back(family_of(op));
    known.push_back(op.spec.name);
    if (selects(words, op)) ops.push_back(&op);
  };
  for (const Op& op : all_ops()) add(op);
  for (const DescribedEntry& each : described) add(*each.entry.op);
  for (const std::string& word : words) {
    if (!contains(known, word))
      throw InputError(fmt::format("\"{}\" is no op; {}", word, suggestion(word, known)));
  }
  return ops;
}

void check_op_names_early(const TargetOptions& target) {
  if (kind_of_target(target.name) == TargetKind::library) selected_ops(target.selection.ops);
}

}  // namespace warpsift
