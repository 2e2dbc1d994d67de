// Makes an Op of a schema.
#pragma once

#include <memory>

#include "generators/domains/schema.hpp"
#include "harness/op.hpp"

namespace warpsift {

namespace define {
class Op;
}

/// Reads a schema that a target or a case holds. The message of any InputError begins with `source`.
std::shared_ptr<const Op> defined_op(const Json& schema, std::string_view source);

/// The op of a schema that has already been read.
Op op_of_schema(const std::shared_ptr<const schema::Schema>& schema);

/// An op that comes with warpsift.
Op built_in_op(const define::Op& definition);

/// The functions of every op that a schema defines. They find the schema in the contract.
const Op& schema_functions();

}  // namespace warpsift
