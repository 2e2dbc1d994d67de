// Runs the cases of a schema on a function that stands in for a kernel.
#pragma once

#include <functional>
#include <warpsift/define.hpp>

#include "generators/noise.hpp"
#include "harness/run/cases.hpp"
#include "harness/schema/op.hpp"
#include "harness/schema/reference_runner.hpp"
#include "tests/model/contracts.hpp"

namespace warpsift::test {

using Kernel = std::function<void(const Call&)>;

struct Defined {
  Op op;
  Contract contract;

  explicit Defined(const Op& op, const std::string& keys = "")
      : op(op), contract(contract_with(op.spec, keys)) {}
  explicit Defined(const define::Op& definition, const std::string& keys = "")
      : Defined(built_in_op(definition), keys) {}

  schema::Recipe draw(uint64_t seed, int64_t elements = 256) const {
    SeededChoices choices(seed);
    return std::any_cast<schema::Recipe>(draw_within_limits(op, choices, {contract, elements}));
  }

  static schema::Recipe read(const std::string& text) {
    schema::Recipe recipe;
    Field::read(parse_json(text, "recipe"), "recipe", [&](Field& field) { field.bind(recipe); });
    return recipe;
  }

  /// The call lasts until the next one.
  Call& expand(const schema::Recipe& recipe) const {
    static Call call;
    call.clear();
    op.expand(recipe, contract, call);
    call.mirror();
    return call;
  }

  Verdict run(const schema::Recipe& recipe, const Kernel& kernel) const {
    Call& call = expand(recipe);
    kernel(call);
    schema::ReferenceRunner reference(contract);
    Features features;
    return op.judge_by_reference(recipe, contract, reference, call, features);
  }
};

/// The contract keys that pass each optional argument of an op in some cases, in every dtype.
inline std::string every_argument(const OpSpec& op) {
  Json names = Json::array();
  for (const ArgumentSpec& argument : op.arguments) {
    if (argument.optional) names.push_back(argument.name);
  }
  Json dtypes = Json::array();
  for (const DType dtype : op.dtypes) dtypes.push_back(name_of(dtype));
  return R"("arguments": )" + names.dump() + R"(, "omissible": )" + names.dump() + R"(, "dtypes": )" +
         dtypes.dump();
}

}  // namespace warpsift::test
