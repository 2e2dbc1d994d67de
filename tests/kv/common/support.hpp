// What the tests of the paged KV ops share.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "harness/op.hpp"

namespace warpsift::kv::testing {

/// An op under one contract.
class Subject {
 public:
  Subject(std::string_view op, std::string_view contract_json);

  const Op& op;
  Contract contract;

  /// The recipe that a seed draws.
  std::any draw(uint64_t seed, int64_t most_elements = 1 << 10) const;
  /// Reads and writes a recipe's JSON. Both throw InputError if it is invalid.
  std::any parse(std::string_view json) const;
  std::string text(std::any recipe) const;
  /// Runs the op's shrinker until it makes no progress.
  std::any shrink(std::any recipe, const std::function<bool(const std::any&)>& fails) const;
};

/// A contract of kv.write that admits everything, with these arguments.
std::string wide_write_contract(std::string_view arguments_json);

/// Does what a target would do with a kv.write call, in any of its forms.
struct HostWriter {
  struct Row {
    int64_t token;
    int64_t head;
    int64_t block;
    int64_t offset;
    int64_t bytes;
    bool is_value;
  };

  bool heeds_count = true;
  /// May redirect or shorten a row before it is stored. One whose block is negative is skipped.
  std::function<void(Row&, const Call&)> tamper = [](Row&, const Call&) {};

  void operator()(const Call& call) const;
};

/// The rule that a verdict says was broken, or its outcome.
std::string rule_in(const Verdict& verdict);

}  // namespace warpsift::kv::testing
