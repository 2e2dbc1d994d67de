// The cases that a schema gives, and schemas that are wrong.

#include <set>

#include "model/errors.hpp"
#include "tests/catch.hpp"
#include "tests/schema/support.hpp"

namespace warpsift::test {
namespace {

define::Op gather_op() {
  using namespace define;
  return define::Op("test.gather", [](Reference&) {})
      .size(Size("tokens").padded())
      .size(Size("rows").min("tokens"))
      .size(Size("hidden").multiple_of(2).typical({96}))
      .input("table", Floats({"rows", "hidden"}))
      .input("ids", Indices({"tokens"}, "rows").distinct().sentinel(-1))
      .input("window", Integer(0, "rows"))
      .output("out", Floats({"tokens", "hidden"}));
}

TEST_CASE("Every drawn case of a built-in schema is valid, and reads back as it was") {
  for (const Op& op : all_ops()) {
    if (!op.spec.defaults.schema) continue;
    const Defined defined(op, every_argument(op.spec));
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const schema::Recipe recipe = defined.draw(seed);
      const Json saved = case_json(plain_case(op, recipe));
      INFO(saved.dump());
      REQUIRE(op.outside(recipe, defined.contract).value_or("inside") == "inside");
      REQUIRE(std::any_cast<schema::Recipe>(parse_case(saved, "saved").recipe) == recipe);
    }
  }
}

TEST_CASE("Drawn cases obey the schema, and reach every dimension that the contract leaves open") {
  const Defined gather(gather_op());
  Traits traits;
  std::set<int64_t> widths;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const schema::Recipe recipe = gather.draw(seed);
    const Call& call = gather.expand(recipe);
    const Tensor ids = call.before("ids");
    const int64_t rows = call.arguments().front().target_layout().shape[0];
    std::set<int64_t> seen;
    for (int64_t i = 0; i < ids.size(0); ++i) {
      const int64_t id = ids.integer({i});
      REQUIRE((id == -1 ||
               (id >= 0 && id < rows && i < recipe.real_rows.value_or(i + 1) && seen.insert(id).second)));
    }
    REQUIRE(rows >= ids.size(0));
    REQUIRE(recipe.sizes.at("hidden") % 2 == 0);
    widths.insert(recipe.sizes.at("hidden"));
    traits.merge(gather.op.traits(recipe, gather.contract));
  }
  CHECK(widths.contains(96));
  for (const char* const trait :
       {"empty", "far", "int64", "offset", "padded", "sentinel", "strided", "unaligned"}) {
    INFO(trait);
    CHECK(traits.contains(trait));
  }
}

TEST_CASE("A contract bounds the sizes, the host integers and the layouts of a schema") {
  const Defined wide(gather_op());
  for (const std::string key :
       {R"("limits": {"hidden": {"multiple_of": 8}})", R"("limits": {"rows": {"max": 3}})",
        R"("limits": {"window": {"values": [1]}})", R"("limits": {"elements": {"max": 16}})",
        R"("contiguous": ["table"])", R"("layouts": [])", R"("padding": "never")",
        R"("padding_values": "finite")"}) {
    INFO(key);
    const Defined narrow(gather_op(), key);
    int outside = 0;
    for (uint64_t seed = 0; seed < 100; ++seed) {
      CHECK(!narrow.op.outside(narrow.draw(seed), narrow.contract));
      outside += narrow.op.outside(wide.draw(seed), narrow.contract) ? 1 : 0;
    }
    CHECK(outside > 0);
  }
}

TEST_CASE("A case shrinks to the few literal values that its failure needs") {
  const Defined gather(gather_op());
  const auto fails = [&](const Op::Recipe& candidate) {
    const auto& recipe = std::any_cast<const schema::Recipe&>(candidate);
    if (recipe.far > 0 || gather.op.outside(recipe, gather.contract)) return false;
    const Call& call = gather.expand(recipe);
    for (int64_t i = 0; i < call.before("ids").size(0); ++i) {
      const int64_t id = call.before("ids").integer({i});
      if (id > 0 && call.before("table").number({id, 1}) < 0) return true;
    }
    return false;
  };
  int shrunk = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Op::Recipe best = gather.draw(seed, 4096);
    if (!fails(best)) continue;
    for (int round = 0; round < 4; ++round) {
      gather.op.shrink(Op::Recipe(best), gather.contract, [&](const Op::Recipe& candidate) {
        return fails(candidate) && (best = candidate).has_value();
      });
    }
    const auto& least = std::any_cast<const schema::Recipe&>(best);
    INFO(Field::write([&](Field& field) { gather.op.bind(field, best); }).dump());
    CHECK(least.sizes == std::map<std::string, int64_t>{{"tokens", 1}, {"rows", 2}, {"hidden", 2}});
    CHECK(least.arguments.at("ids").values == std::vector<double>{1});
    CHECK(least.arguments.at("table").values.at(3) == -1);
    ++shrunk;
  }
  CHECK(shrunk >= 5);
}

TEST_CASE("A wrong schema is an error that names the place and the cause") {
  const Json right = Json::parse(gather_op().schema());
  const auto error_with = [&](const char* place, const Json& value) {
    Json wrong = right;
    wrong[Json::json_pointer(place)] = value;
    try {
      defined_op(wrong, "mine.so");
    } catch (const InputError& error) {
      return std::string(error.what());
    }
    return std::string("no error");
  };
  CHECK(error_with("/summary", "Gathers rows") == "no error");
  for (const auto& [place, value, words] : std::vector<std::tuple<const char*, Json, const char*>>{
           {"/name", "kv.write", "comes with warpsift"},
           {"/name", "../x", "name: must be a letter"},
           {"/sizes/1/name", "tokens", "is taken"},
           {"/sizes/1/min", "hidden", "size rows: min"},
           {"/sizes/2/typical", {3}, "size hidden: typical"},
           {"/arguments/0/domain", "complex", "argument table: domain"},
           {"/arguments/0/shape/1", "tokens", "only in the first dimension"},
           {"/arguments/0/shape/1", std::string(100000, '('), "argument table: shape"},
           {"/arguments/0/exact", true, "argument table: exact"},
           {"/arguments/1/below", "rows +", "argument ids: below"},
           {"/arguments/3/strides_of", "table", "the same shape"}}) {
    const std::string error = error_with(place, value);
    INFO(error.substr(0, 200));
    CHECK(error.starts_with("mine.so"));
    CHECK(error.find(words) != std::string::npos);
  }
}

TEST_CASE("A saved case whose sizes overflow or whose values break their domain is an error") {
  const Defined gather(*defined_op(Json::parse(gather_op().schema()), "mine.so"));
  Json saved = case_json(plain_case(gather.op, schema::Recipe{}));
  const auto parse = [&](const char* recipe) {
    saved["recipe"] = Json::parse(recipe);
    return parse_case(saved, "case.json");
  };
  CHECK_NOTHROW(parse(R"({"sizes": {"tokens": 2, "rows": 2}, "arguments": {"ids": {"values": [1, 0]}}})"));
  CHECK_THROWS_AS(parse(R"({"sizes": {"tokens": 2, "rows": 2}, "arguments": {"ids": {"values": [1, 1]}}})"),
                  InputError);
  CHECK_THROWS_AS(parse(R"({"sizes": {"tokens": 2, "rows": 1}})"), InputError);
  CHECK_THROWS_AS(parse(R"({"sizes": {"rows": 2147483647, "hidden": 2147483646}})"), InputError);
}

}  // namespace
}  // namespace warpsift::test
