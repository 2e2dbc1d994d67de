// Contracts of the real ops, written as JSON.
#pragma once

#include <string>

#include "harness/op.hpp"
#include "model/json.hpp"

namespace warpsift {

/// The op's default contract with these members of a JSON object.
inline Contract contract_with(const OpSpec& op, const std::string& members) {
  Contract contract = default_contract(op);
  Field::read(parse_json("{" + members + "}", "contract"), "contract",
              [&](Field& field) { bind_contract(field, op, contract); });
  return contract;
}

}  // namespace warpsift
