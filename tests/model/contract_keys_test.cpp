// No key of any op's contract is ignored: it changes what a target is given or held to, or it is refused.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "generators/noise.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "tests/catch.hpp"
#include "tests/model/spy.hpp"

namespace warpsift::test {
namespace {

/// An op and a contract for it.
struct Declared {
  const Op* op;
  Contract contract;

  /// The same with other values for some keys. Throws an InputError if the op refuses them.
  Declared with(const Json& keys) const {
    Declared changed = *this;
    Field::read(keys, "contract", [&](Field& field) { bind_contract(field, op->spec, changed.contract); });
    return changed;
  }

  std::vector<Case> cases(uint64_t count) const {
    std::vector<Case> drawn;
    for (uint64_t seed = 0; seed < count; ++seed) {
      SeededChoices choices(seed);
      const Scope scope{contract, draw_elements(choices, contract, 1 << 10)};
      drawn.push_back(with_drawn_steps(*op, draw_within_limits(*op, choices, scope), choices, scope));
    }
    return drawn;
  }

  std::vector<SeenCall> calls_of(const Case& value, bool with_follow_up = false) const {
    static Spy spy;
    spy.calls.clear();
    spy.play(*op, value.recipe, contract);
    if (with_follow_up) spy.follow_up(*op, value.recipe, contract);
    return spy.calls;
  }

  /// Whether `holds` is true of some call of the drawn cases.
  bool has_call(const std::function<bool(const SeenCall&)>& holds) const {
    return std::ranges::any_of(
        cases(60), [&](const Case& value) { return std::ranges::any_of(calls_of(value), holds); });
  }

  /// Whether it has a case that is outside the other contract.
  bool exceeds(const Declared& other) const {
    return std::ranges::any_of(cases(300),
                               [&](const Case& value) { return outside(value, other.contract).has_value(); });
  }
};

/// The contract of a schema with every argument and dtype.
Declared widest_contract(const Op& op) {
  Declared widest{&op, default_contract(op.spec)};
  widest.contract.dtypes = op.spec.dtypes;
  for (const ArgumentSpec& argument : op.spec.arguments) {
    if (argument.optional) widest.contract.arguments.emplace_back(argument.name);
  }
  widest.contract.omissible = widest.contract.arguments;
  return widest;
}

/// For an op with a bundled kernel, the wide contracts that it has in version 1.
std::vector<Declared> wide_contracts(const Op& op) {
  if (op.spec.defaults.schema) return {widest_contract(op)};
  std::vector<Declared> contracts;
  const Json description = read_json(DESCRIPTION);
  for (const Json& entry : description["entries"]) {
    if (entry["op"] == op.spec.name)
      contracts.push_back(Declared{&op, default_contract(op.spec)}.with(entry["contract"]));
  }
  // No call shows this size without the argument, which version 1 lacks.
  if (op.spec.name == "dispatcher.route") contracts.front().contract.arguments.emplace_back("shared_experts");
  return contracts;
}

/// Where a call shows a size: a dimension of an argument, or else the argument's value.
struct SizePlace {
  std::string_view op_prefix;
  std::string_view size;
  std::string_view argument;
  std::optional<std::size_t> dimension;
};

const std::vector<SizePlace> size_places{{"sampler", "rows", "logits", 0},
                                         {"sampler", "vocab", "logits", 1},
                                         {"sampler", "top_k", "top_k"},
                                         {"sampler.sample", "draws", "tokens", 0},
                                         {"sampler", "rows", "scores", 0},
                                         {"sampler", "vocab", "scores", 1},
                                         {"sampler", "rows", "target_probs", 0},
                                         {"sampler", "vocab", "target_probs", 2},
                                         {"sampler", "drafts", "draft_tokens", 1},
                                         {"dispatcher", "tokens", "expert_ids", 0},
                                         {"dispatcher.route", "top_k", "top_k"},
                                         {"dispatcher.combine", "top_k", "weights", 1},
                                         {"dispatcher.permute", "top_k", "expert_ids", 1},
                                         {"dispatcher.align", "top_k", "expert_ids", 1},
                                         {"dispatcher", "tokens", "combined", 0},
                                         {"dispatcher", "hidden", "combined", 1},
                                         {"dispatcher", "hidden", "hidden", 1},
                                         {"dispatcher", "local_experts", "local_experts"},
                                         {"dispatcher", "alignment", "alignment"},
                                         {"dispatcher", "block_size", "block_size"},
                                         {"dispatcher", "experts", "logits", 1},
                                         {"dispatcher", "groups", "groups"},
                                         {"dispatcher", "shared_experts", "shared_experts"},
                                         {"kv.write", "tokens", "key", 0},
                                         {"kv.write", "tokens", "latent", 0},
                                         {"kv", "blocks", "key_cache", 0},
                                         {"kv", "block_size", "key_cache", 1},
                                         {"kv", "heads", "key", 1},
                                         {"kv", "head_size", "key", 2},
                                         {"kv", "blocks", "latent_cache", 0},
                                         {"kv", "block_size", "latent_cache", 1},
                                         {"kv", "head_size", "latent", 1},
                                         {"kv", "rope_size", "rope", 1},
                                         {"kv", "requests", "max_requests"},
                                         {"kv", "prompt_length", "prompt_length"}};

/// The values of a size in the calls of a case. No call shows some sizes of a dispatcher, so its recipe does.
std::set<int64_t> values_of(std::string_view size, const Case& value, const std::vector<SeenCall>& calls) {
  if (size == "ep_size" ||
      (value.op == "dispatcher.combine" && (size == "local_experts" || size == "alignment")))
    return {case_json(value)["recipe"].value(size, int64_t{1})};
  std::set<int64_t> values;
  for (const SeenCall& call : calls) {
    for (const SizePlace& place : size_places) {
      if (place.size != size || !value.op.starts_with(place.op_prefix)) continue;
      const auto found = call.find(place.argument);
      if (found == call.end()) continue;
      const SeenArgument& argument = found->second;
      if (place.dimension) {
        values.insert(argument.layout.shape[*place.dimension]);
      } else if (argument.first > 0 && !(size == "top_k" && call.contains("real_rows"))) {
        // A sampler's top_k is 0 in a row that does not use it, and garbage in a padding row.
        values.insert(argument.first);
      }
    }
  }
  return values;
}

/// The elements of the largest tensor. The lists of a planner do not count, since their room is fixed.
int64_t most_elements_in(const Case& value, const std::vector<SeenCall>& calls) {
  int64_t most = 0;
  for (const SeenCall& call : calls) {
    for (const auto& [name, argument] : call) {
      if (value.op != "kv.prefix" || name.ends_with("_cache")) most = std::max(most, argument.elements);
    }
  }
  return most;
}

/// Requires that drawn cases obey a limit, and that other cases are outside it. Returns how many were.
int check_limit(const Declared& wide, const std::string& size, const Json& limit) {
  INFO(size << ": " << limit.dump());
  const Declared limited = wide.with({{"limits", {{size, limit}}}});
  const auto obeys = [&](const Case& value, const std::vector<SeenCall>& calls) {
    const Limit& bound = limited.contract.limit(size);
    if (size == "elements") return most_elements_in(value, calls) <= bound.max;
    return std::ranges::all_of(values_of(size, value, calls),
                               [&](int64_t each) { return bound.allows(each); });
  };
  for (const Case& value : limited.cases(50)) {
    if (outside(value, limited.contract) || !obeys(value, limited.calls_of(value, true)))
      FAIL_CHECK("drawn: " << case_text(value));
  }
  int breaches = 0;
  for (const Case& value : wide.cases(60)) {
    if (obeys(value, wide.calls_of(value))) continue;
    ++breaches;
    if (!outside(value, limited.contract)) FAIL_CHECK("saved: " << case_text(value));
  }
  return breaches;
}

/// A schema may bound its sizes too tightly for these limits, so tests/schema tests limits on one of its own.
auto ops_with_recipes() {
  return std::views::filter(all_ops(), [](const Op& op) { return !op.spec.defaults.schema; });
}

TEST_CASE("Every limit binds the cases that are drawn and those that were saved") {
  for (const Op& op : ops_with_recipes()) {
    INFO(op.spec.name);
    for (const Declared& wide : wide_contracts(op)) CHECK(check_limit(wide, "elements", {{"max", 64}}) > 0);
    for (const std::string_view size : op.spec.sizes) {
      int breaches = 0;
      for (const char* const limit :
           {R"({"max": 3})", R"({"min": 3})", R"({"multiple_of": 4})", R"({"values": [2, 5]})"}) {
        for (const Declared& wide : wide_contracts(op))
          breaches += check_limit(wide, std::string(size), Json::parse(limit));
      }
      INFO(size);
      CHECK(breaches > 0);
    }
  }
}

TEST_CASE("Limits that no case can obey are refused") {
  const Declared wide = wide_contracts(*find_op("dispatcher.route")).front();
  CHECK_THROWS_AS(wide.with(Json::parse(R"({"limits": {"elements": {"min": 8}}})")), InputError);
  const Declared cramped =
      wide.with(Json::parse(R"({"limits": {"elements": {"max": 4}, "tokens": {"min": 8}}})"));
  CHECK_THROWS_AS(cramped.cases(1), InputError);
}

TEST_CASE("A size that recompiles takes at most seven values besides 0") {
  for (const Op& op : ops_with_recipes()) {
    for (const Declared& wide : wide_contracts(op)) {
      for (const std::string_view size : op.spec.sizes) {
        const Declared few = wide.with({{"recompiles_on", Json::array({size})}});
        std::set<int64_t> values;
        for (const Case& value : few.cases(200))
          values.merge(values_of(size, value, few.calls_of(value, true)));
        values.erase(0);
        INFO(fmt::format("{}: {}: {}", op.spec.name, size, fmt::join(values, ", ")));
        CHECK(values.size() <= 7);
      }
    }
  }
}

/// Requires that the op refuses the key's value by name, or else that the value has this effect.
void check_or_refuse(const Declared& base, const char* key, const Json& value,
                     const std::function<bool(const Declared&)>& has_effect) {
  INFO(key);
  try {
    const bool checked = has_effect(base.with({{key, value}}));
    CHECK(checked);
  } catch (const InputError& error) {
    CHECK(std::string(error.what()).find(fmt::format("{}: cannot be checked", key)) != std::string::npos);
  }
}

bool has_steps(const Declared& declared, const std::function<bool(const std::vector<Step>&)>& holds) {
  return std::ranges::any_of(declared.cases(200), holds, &Case::steps);
}

int batch_failures(const Declared& declared, bool drifts) {
  Spy spy;
  spy.drifts = drifts;
  int failures = 0;
  for (const Case& value : declared.cases(300)) {
    const Verdict verdict = spy.follow_up(*declared.op, value.recipe, declared.contract);
    failures += verdict.failure && verdict.failure->check == Check::batch;
  }
  return failures;
}

TEST_CASE("Every promise is checked or refused") {
  for (const Op& op : all_ops()) {
    INFO(op.spec.name);
    for (const Declared& wide : wide_contracts(op)) {
      const Declared base = wide.with({{"workspace", "none"},
                                       {"in_place", false},
                                       {"capturable", false},
                                       {"repeatable", false},
                                       {"batch_invariant", false}});
      check_or_refuse(base, "workspace", "garbage", [](const Declared& declared) {
        return has_steps(declared, [](const auto& steps) { return steps[0].keeps_workspace; });
      });
      check_or_refuse(base, "capturable", true, [](const Declared& declared) {
        return has_steps(declared, [](const auto& steps) { return steps.back().action == Action::replay; });
      });
      check_or_refuse(base, "repeatable", true, [](const Declared& declared) {
        return has_steps(declared, [](const auto& steps) { return steps == std::vector<Step>(2); });
      });
      check_or_refuse(base, "batch_invariant", true, [](const Declared& declared) {
        return batch_failures(declared, true) > 0 && batch_failures(declared, false) == 0;
      });
      check_or_refuse(base, "in_place", true, [&](const Declared& declared) {
        const Case value = base.cases(1).front();
        const SeenCall guarded = base.calls_of(value).front();
        return std::ranges::any_of(declared.calls_of(value).front(), [&](const auto& named) {
          return named.second.role == Role::in_out && guarded.at(named.first).role == Role::input;
        });
      });
    }
  }
}

TEST_CASE("Every dtype and layout is drawn, and is outside a contract that lacks it") {
  for (const Op& op : all_ops()) {
    INFO(op.spec.name);
    const auto binds = [&](const char* key, const Json& all, std::string_view name) {
      Json rest = all;
      rest.erase(std::find(rest.begin(), rest.end(), name));
      return std::ranges::any_of(wide_contracts(op), [&](const Declared& wide) {
        return wide.with({{key, all}}).exceeds(wide.with({{key, rest}}));
      });
    };
    std::vector<std::string_view> dtypes;
    for (const DType dtype : op.spec.dtypes) dtypes.push_back(name_of(dtype));
    for (const auto& [key, names] : {std::pair{"dtypes", dtypes}, {"layouts", op.spec.layouts}}) {
      for (const std::string_view name : names) {
        INFO(name);
        CHECK((names.size() == 1 || binds(key, names, name)));
      }
    }
    const auto is_index = [](const ArgumentSpec& argument) { return argument.type.starts_with("index"); };
    if (op.spec.defaults.schema && std::ranges::none_of(op.spec.arguments, is_index)) continue;
    const Json widths = Json::array({"int32", "int64"});
    check_or_refuse(wide_contracts(op).front(), "index_dtypes", widths,
                    [&](const Declared&) { return binds("index_dtypes", widths, "int64"); });
  }
}

TEST_CASE("Every argument is passed as the contract says") {
  for (const Op& op : all_ops()) {
    const Declared wide = wide_contracts(op).front();
    for (const ArgumentSpec& argument : op.spec.arguments) {
      const std::string name(argument.name);
      INFO(op.spec.name << ": " << name);
      Declared listing = wide;
      listing.contract.arguments.push_back(name);
      listing.contract.omissible.clear();
      if (name == "first_expert" || name == "expert_map") {
        std::vector<std::string>& arguments = listing.contract.arguments;
        std::erase(arguments, name == "first_expert" ? "expert_map" : "first_expert");
        arguments.insert(arguments.end(), {"expert_ids", "local_experts"});
      }
      const auto is_passed = [&](const SeenCall& call) { return call.contains(name); };
      CHECK(listing.has_call(is_passed));
      if (contains(wide.contract.omissible, name)) {
        CHECK(wide.has_call(std::not_fn(is_passed)));
        CHECK(!listing.has_call(std::not_fn(is_passed)));
      }
      if (!argument.may_be_scalar) continue;
      listing.contract.scalars = {name};
      CHECK(
          listing.has_call([&](const SeenCall& call) { return is_passed(call) && call.at(name).is_scalar; }));
    }
  }
}

TEST_CASE("Every rule is read while cases are drawn and judged") {
  for (const Op& op : all_ops()) {
    for (const RuleSpec& rule : op.spec.rules) {
      // Some schemas lack these, so their readers do not throw. tests/schema tests them.
      if (op.spec.defaults.schema && (rule.name == "working_dtype" || rule.name == "padding_values"))
        continue;
      std::vector<Declared> contracts = wide_contracts(op);
      // Some rules stand in for an argument that the wide contracts have.
      contracts.push_back({&op, default_contract(op.spec)});
      const bool read = std::ranges::any_of(contracts, [&](Declared declared) {
        // A contract throws when it is asked for a rule that it lacks.
        declared.contract.rules.erase(std::string(rule.name));
        try {
          for (const Case& value : declared.cases(200)) declared.calls_of(value, true);
        } catch (const std::logic_error& error) {
          return std::string_view(error.what()).ends_with(fmt::format("no rule {}", rule.name));
        }
        return false;
      });
      INFO(op.spec.name << ": " << rule.name);
      CHECK(read);
    }
  }
}

TEST_CASE("A contract has no key that the tests above leave out") {
  for (const Op& op : all_ops()) {
    std::set<std::string> tested{"arguments",  "omissible",  "scalars",        "dtypes",    "index_dtypes",
                                 "layouts",    "limits",     "recompiles_on",  "workspace", "in_place",
                                 "capturable", "repeatable", "batch_invariant"};
    // tests/schema tests these.
    if (op.spec.defaults.schema) tested.insert({"contiguous", "may_refuse"});
    for (const RuleSpec& rule : op.spec.rules) tested.emplace(rule.name);
    Contract contract = default_contract(op.spec);
    const Json written = Field::write([&](Field& field) { bind_contract(field, op.spec, contract); });
    for (const auto& item : written.items()) CHECK(tested.contains(item.key()));
  }
}

}  // namespace
}  // namespace warpsift::test
