// A claim is a condition on a call's elements that a correct target meets and this call broke. A repro
// asserts it, and a report draws it.
#pragma once

#include <string_view>
#include <vector>

#include "harness/run/call.hpp"
#include "model/detail.hpp"

namespace warpsift {

/// Adds a claim to the failure, and a figure of the elements around the one that broke it.
///
/// `holds` is the condition that `call` broke, and it applies only where the conditions in `given` are met.
/// If the call meets `holds` after all, the failure gets no claim.
Failure claiming(Failure failure, const Call& call, Condition holds, std::vector<Condition> given = {});

/// Like `claiming`, for a judge that knows only that at least one of these elements is wrong.
Failure claiming_otherwise(Failure failure, const Call& call, const Elements& elements);

/// For each element, the condition that it has the value that the call left there.
std::vector<Condition> as_seen(const Call& call, const Elements& elements);

/// The condition that the elements still hold poison.
Condition unwritten(const Call& call, const Elements& elements);

/// The element that holds this byte of the call's result.
Elements element_at(const Call& call, const std::byte* after);

/// The condition that an element has the bits at `wanted`.
Condition equal_bits(const Call& call, const Elements& element, const std::byte* wanted);

}  // namespace warpsift
