// What the tests of the paged KV ops share.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tests/op_under_contract.hpp"

namespace warpsift::kv::testing {

/// A KV op under one contract.
struct Subject : OpUnderContract {
  using OpUnderContract::OpUnderContract;

  /// The recipe that a seed draws.
  std::any draw(uint64_t seed, int64_t most_elements = 1 << 10) const;
};

/// Expands a kv.write recipe into `call`, lets `writer` answer it, and judges the result.
Verdict judged_write(const Subject& subject, const std::any& recipe,
                     const std::function<void(const Call&)>& writer, Call& call);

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
