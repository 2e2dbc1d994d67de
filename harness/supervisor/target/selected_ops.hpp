// Which ops and entry points `--op` and `--entry` select.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/target/description.hpp"

namespace warpsift {

/// Whether the values of `--op` name this op or its family. An empty list names every op.
bool selects(const std::vector<std::string>& words, const Op& op);

/// Whether an entry point passes both `--op` and `--entry`.
bool selects(const EntrySelection& selection, const Entry& entry);

/// The ops that the values of `--op` name, among the built-in ops and those of `described`. Throws InputError
/// for an unknown name.
std::vector<const Op*> selected_ops(const std::vector<std::string>& words,
                                    const std::vector<DescribedEntry>& described = {});

/// Throws InputError for an unknown op if the target is an adapted library, so that a typo does not have to
/// wait for a slow import. Any other target may define ops of its own.
void check_op_names_early(const TargetOptions& target);

}  // namespace warpsift
