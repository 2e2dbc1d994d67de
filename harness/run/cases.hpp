// Reading, writing, drawing and classifying the cases of any op. run_case.hpp runs them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "harness/op.hpp"

namespace warpsift {

/// The functions of a case's op. If a schema defines the op, the result has no `spec`; see `whole_op_of`.
const Op& op_of(const Case& value);
/// The op with its spec, which for a user's op is made from the schema in the case.
std::shared_ptr<const Op> whole_op_of(const Case& value);

/// The case that launches a recipe once.
Case plain_case(const Op& op, Op::Recipe recipe);

/// Reads or writes a case. Either way an invalid one is an InputError.
void bind_case(Field& field, Case& value);
Json case_json(const Case& value);
/// Throws the InputError that writing the case would throw.
void validate_case(const Case& value);
/// The content of a case file.
std::string case_text(const Case& value);
Case parse_case(const Json& json, std::string_view source);
Case load_case(const std::filesystem::path& file);

/// Draws a recipe that obeys all limits of the contract at once. Throws an InputError if it finds none.
Op::Recipe draw_within_limits(const Op& op, Choices& choices, const Scope& scope);

/// Gives a recipe its steps: mostly one launch, sometimes a graph that is replayed with changing data and
/// counts, a repeat, a stale workspace or a burst.
Case with_drawn_steps(const Op& op, Op::Recipe recipe, Choices& choices, const Scope& scope);

/// The recipe that one step of a kernel's case runs.
Op::Recipe recipe_at(const Case& value, Step step, const Contract& contract);

/// Why the case is outside the contract, if it is.
std::optional<std::string> outside(const Case& value, const Contract& contract);

/// The traits of the recipe, and those that the steps add: "graph", "burst" and "stale_workspace".
Traits traits_of(const Case& value, const Contract& contract);

}  // namespace warpsift
