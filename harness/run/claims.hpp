// How a judge states the promise that a call broke.
#pragma once

#include <string_view>
#include <vector>

#include "harness/run/call.hpp"
#include "model/detail.hpp"

namespace warpsift {

/// The failure with its claim, and with a figure of the elements around the one that broke it.
///
/// `holds` is about `call`. If the call meets it after all, the failure gets no claim.
Failure claiming(Failure failure, const Call& call, Condition holds, std::vector<Condition> given = {});

/// The same for a judge that knows only that these elements cannot all be as they are.
Failure claiming_otherwise(Failure failure, const Call& call, const Elements& elements);

/// That each element is what the call left there.
std::vector<Condition> as_seen(const Call& call, const Elements& elements);

/// That the elements still hold poison.
Condition unwritten(const Call& call, const Elements& elements);

/// The element that holds this byte of the call's result.
Elements element_at(const Call& call, const std::byte* after);

/// That an element has the bits at `wanted`.
Condition equal_bits(const Call& call, const Elements& element, const std::byte* wanted);

}  // namespace warpsift
