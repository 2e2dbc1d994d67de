// What a contract leaves out of its op, and the contracts that `probe` derives from it.
#include <algorithm>
#include <warpsift/plugin.hpp>

#include "harness/probe/candidates.hpp"
#include "harness/probe/rules.hpp"
#include "harness/supervisor/target/untested.hpp"
#include "model/contract_changes.hpp"
#include "model/json.hpp"
#include "tests/catch.hpp"

namespace warpsift::probing {
namespace {

using Keys = std::set<std::string>;

Contract declared_for(const Op& op, std::string_view text) {
  Contract contract = default_contract(op.spec);
  Field::read(parse_json(text, "test"), "test",
              [&](Field& field) { bind_contract(field, op.spec, contract); });
  return contract;
}

Keys keys_needing_reasons(std::string_view op_name, std::string_view text,
                          const std::vector<std::string>& unguarded = {}) {
  const Op& op = *find_op(op_name);
  Keys keys;
  for (const Omission& omission : omissions(op, declared_for(op, text), unguarded)) {
    if (omission.needs_reason()) keys.insert(omission.key);
  }
  return keys;
}

TEST_CASE("A contract that declares nothing leaves out every dimension, and no rule on outputs") {
  CHECK(keys_needing_reasons("sampler.filter", R"({"arguments": ["top_k"]})") ==
        Keys{"float16", "bfloat16", "int64", "empty_batch", "non_finite", "top_k_range", "row_stride",
             "offset", "strided_output", "far", "repeatable", "batch_invariant", "capturable"});
}

TEST_CASE("Only what can make a difference to an entry point needs a reason") {
  CHECK(!keys_needing_reasons("sampler.filter", R"({"arguments": ["top_p"]})").contains("int64"));
  CHECK(!keys_needing_reasons("sampler.filter", R"({"arguments": ["top_k"], "scalars": ["top_k"]})")
             .contains("int64"));
  CHECK(keys_needing_reasons("sampler.filter", R"({"arguments": ["temperature"]})")
            .contains("zero_temperature"));
  CHECK(!keys_needing_reasons("sampler.filter", "{}", {"out"}).contains("strided_output"));
  CHECK(keys_needing_reasons("dispatcher.route", "{}").contains("int64"));
  CHECK(!keys_needing_reasons("dispatcher.route", "{}", {"expert_ids"}).contains("int64"));
  CHECK(!keys_needing_reasons("dispatcher.align", "{}").contains("batch_invariant"));
  CHECK(keys_needing_reasons("dispatcher.align", "{}").contains("sentinel_ids"));
  CHECK(keys_needing_reasons("dispatcher.permute",
                             R"({"arguments": ["hidden", "permuted_hidden", "real_tokens"],
                                                       "padding_values": "finite"})")
            .contains("padding_values"));
  CHECK(!keys_needing_reasons("kv.prefix", "{}").contains("capturable"));
}

TEST_CASE("In every op, including what a contract leaves out loses nothing and leaves nothing out") {
  for (const Op& op : all_ops()) {
    CAPTURE(op.spec.name);
    const Contract start = default_contract(op.spec);
    Contract contract = start;
    for (int round = 0; round < 3; ++round) {
      for (const Omission& omission : omissions(op, contract)) {
        if (omission.needs_reason() && !contract_flaw(op, change_of(omission).applied_to(contract)))
          omission.include(contract);
      }
    }
    for (const Omission& omission : omissions(op, contract)) {
      CAPTURE(omission.phrase);
      CHECK(!omission.needs_reason());
    }
    CHECK(lost_coverage(op.spec, start, contract).empty());
  }
}

TEST_CASE("In every op, the changes back from the most lenient contract restore the declared one") {
  for (const Op& op : all_ops()) {
    CAPTURE(op.spec.name);
    Contract declared = default_contract(op.spec);
    for (const Omission& omission : omissions(op, declared)) {
      if (omission.needs_reason() && !contract_flaw(op, change_of(omission).applied_to(declared)))
        omission.include(declared);
    }
    Contract contract = lenient_contracts(op, declared).front();
    CHECK(!lost_coverage(op.spec, declared, contract).empty());
    for (const Change& change : changes_back(op, contract, declared)) change.apply(contract);
    CHECK(lost_coverage(op.spec, declared, contract).empty());
    CHECK(lost_coverage(op.spec, contract, declared).empty());
  }
}

TEST_CASE("Rules on inputs are told from rules on outputs, also where the entry point lacks their argument") {
  const Op& op = *find_op("sampler.filter");
  const Keys rules = rules_on_inputs(op);
  for (const char* name : {"non_finite", "zero_temperature", "probs_sum", "top_k_with_top_p"})
    CHECK(rules.contains(name));
  for (const char* name : {"top_k_ties", "top_p_one", "summation"}) CHECK(!rules.contains(name));
}

TEST_CASE("A plugin's reasons reach the report, and one that fits a layout is not given to an argument") {
  const Reply hello{
      .description = plugin::detail::describe(
          {{"draw", "sampler.sample", "{}", nullptr, nullptr, R"({"offset": "it loads whole vectors"})"}})};
  EntryReport report;
  list_untested(read_description(hello, "a plugin").entries[0], {}, report);
  CHECK(report.left_out == std::vector<LeftOut>{{"offset", "the layout offset", "it loads whole vectors"}});
}

}  // namespace
}  // namespace warpsift::probing
