#pragma once

#include <string>

#include "model/field.hpp"

namespace warpsift {

/// The first part of the key of `KEY=VALUE`.
std::string top_key(const std::string& assignment);

/// Applies a command line's `KEY=VALUE` to a JSON object. Throws an InputError that begins with `source`.
///
/// KEY may be a path with dots. VALUE is JSON or a bare word; a list may also be items with commas between.
void assign(Json& json, const std::string& assignment, const std::string& source);

}  // namespace warpsift
