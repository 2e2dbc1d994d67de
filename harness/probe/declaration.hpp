// A contract as a user writes it.
#pragma once

#include <string>

#include "harness/probe/result.hpp"
#include "harness/supervisor/target/description.hpp"

namespace warpsift::probing {

/// The keys of the contract that was found, without those that have their default value. A rule on outputs is
/// kept even then, if another of its values failed.
Json declaration_of(const DescribedEntry& described, const ProbeResult& result);

/// That declaration as a Python decorator, and as the JSON that a plugin gives.
std::string python_declaration(const DescribedEntry& described, const Json& declaration);
std::string plugin_declaration(const Json& declaration);

}  // namespace warpsift::probing
