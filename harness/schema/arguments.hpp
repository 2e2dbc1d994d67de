// Converts between the values of a case and the tensors of a call.
#pragma once

#include "generators/domains/expansion.hpp"
#include "harness/run/call.hpp"

namespace warpsift::schema {

/// Declares and fills the arguments of a call.
void expand(const Recipe& recipe, const Contract& contract, Call& call);

/// The elements of a tensor in row-major order.
Values values_in(const Tensor& tensor);

/// The index of an element, given its place in row-major order.
Shape index_at(const Shape& shape, int64_t place);

/// Whether the first tensor of floats is an input, which a contract with `in_place` may then overwrite.
bool has_main_input(const Schema& schema);

}  // namespace warpsift::schema
