// Drawing, saving, expanding and shrinking dispatcher recipes.
#include <fmt/format.h>

#include <set>
#include <utility>

#include "generators/dispatcher/common/patterns.hpp"
#include "model/errors.hpp"
#include "tests/catch.hpp"
#include "tests/dispatcher/common/support.hpp"

namespace warpsift::dispatcher::test {
namespace {

std::string refusal(std::string_view keys) {
  try {
    full_permute().parse(fmt::format("{{{}}}", keys));
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

std::vector<std::pair<std::string, std::string>> layouts_of(const Call& call) {
  std::vector<std::pair<std::string, std::string>> layouts;
  for (const Call::Argument& argument : call.arguments()) {
    const double number = argument.on_host ? call.before(argument).number() : 0;
    layouts.emplace_back(argument.name, fmt::format("{} {} {}", argument.start, argument.bytes, number));
  }
  return layouts;
}

}  // namespace

TEST_CASE("Drawn dispatcher recipes are valid, inside their contract, and survive JSON") {
  for (const Subject& subject : varied_subjects()) {
    for (uint64_t seed = 0; seed < 420; ++seed) {
      const std::any recipe = subject.draw(seed, int64_t{16} << (seed % 21));
      const std::string text = subject.text(recipe);
      INFO(text);
      REQUIRE(subject.op.outside(recipe, subject.contract).value_or("inside") == "inside");
      REQUIRE(batch_of(subject.parse(text)) == batch_of(recipe));
    }
  }
}

TEST_CASE("Drawn batches reach every trait, idle and full steps, and real models") {
  const Subject subject = full_permute();
  Traits seen;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const std::any recipe = subject.draw(seed, seed % 4 == 0 ? 1 << 24 : 1 << 10);
    const Batch batch = batch_of(recipe);
    seen.merge(subject.op.traits(recipe, subject.contract));
    if (batch.tokens > 0 && batch.real_tokens == 0) seen.insert("idle");
    if (batch.tokens > 0 && batch.real_tokens == batch.tokens) seen.insert("full");
    if (batch.hidden == 7168 && batch.experts() == 256 && batch.top_k == 8) seen.insert("deepseek");
  }
  CHECK(seen == Traits{"aligned", "bfloat16", "deepseek", "empty", "expert_parallel", "float16", "full",
                       "idle", "int64", "offset", "padded", "sentinel", "sequence_parallel", "strided"});
}

TEST_CASE("A batch is outside a contract that lacks any one of its features") {
  const Subject plain(Verb::permute, "{}");
  const char* const feature =
      GENERATE(R"("real_tokens": 1)", R"("ep_size": 2)", R"("alignment": 2)", R"("dtype": "float16")",
               R"("index_dtype": "int64")", R"("routing": {"ids": [[0], [-1]]})",
               R"("layout": {"ids": {"row_gap": 1}})", R"("layout": {"output": {"offset": 1}})");
  const std::any recipe = plain.parse(
      fmt::format(R"({{"tokens": 2, "hidden": 1, "top_k": 1, "local_experts": 2, {}}})", feature));
  CHECK(plain.op.outside(recipe, plain.contract));
  CHECK(!plain.op.outside(recipe, full_permute().contract));
}

TEST_CASE("A bad dispatcher recipe is refused by the name of its field") {
  const std::string sizes = R"("tokens": 1, "hidden": 1, "top_k": 2, "local_experts": 2, )";
  const std::pair<std::string, std::string> examples[] = {
      {R"("tokens": 1, "hidden": 1, "top_k": 3, "local_experts": 2)", "top_k"},
      {R"("tokens": 1000000, "hidden": 65536, "top_k": 1, "local_experts": 2)", "2^29"},
      {sizes + R"("ep_rank": 1)", "ep_rank"},
      {sizes + R"("sp_rank": 1)", "needs real_tokens"},
      {sizes + R"("dtype": "int32")", "dtype"},
      {sizes + R"("routing": {"ids": [[0]]})", "routing.ids"},
      {sizes + R"("routing": {"ids": [[0, 2]]})", "routing.ids"},
      {sizes + R"("routing": {"ids": [[1, 1]], "repeats": "all"})", "cannot be given beside"},
      {sizes + R"("rows": {"values": [["nan"]]})", "rows.values"},
      {sizes + R"("layout": {"input": {"offset": -1}})", "offset"}};
  for (const auto& [keys, cause] : examples) {
    INFO(keys);
    CHECK(refusal(keys).find(cause) != std::string::npos);
  }
}

TEST_CASE("A dispatcher step changes the data and the real count, but no layout or host number") {
  Call call;
  for (const Subject& subject : varied_subjects()) {
    int changed = 0;
    for (uint64_t seed = 0; seed < 20; ++seed) {
      const std::any recipe = subject.draw(seed, 256);
      subject.run(recipe, call);
      const auto layouts = layouts_of(call);
      const uint64_t digest = call.digest();

      Step step{Action::replay, std::nullopt, 1};
      if (const auto height = subject.op.padded_height(recipe, subject.contract))
        step.real_rows = *height / 2;
      const std::any varied = subject.op.at_step(recipe, step, subject.contract);
      subject.run(varied, call);
      REQUIRE(layouts_of(call) == layouts);
      REQUIRE(batch_of(varied).real_row_count() ==
              step.real_rows.value_or(batch_of(recipe).real_row_count()));
      changed += call.digest() != digest ? 1 : 0;
    }
    CHECK(changed >= 10);
  }
}

TEST_CASE("Quiet padding replaces a batch's garbage and nothing real") {
  const Subject subject = full_permute();
  const std::any recipe = subject.parse(R"({"tokens": 2, "real_tokens": 1, "hidden": 1, "top_k": 1,
      "local_experts": 2, "padding": {"ids": "stale", "values": "infinite"}})");
  Call call;
  const auto inputs = [&](const std::any& which) {
    subject.run(which, call);
    const Tensor ids = call.before("expert_ids");
    const Tensor hidden = call.before("hidden");
    return fmt::format("{} {} {} {}", ids.number({0}), hidden.number({0}), ids.number({1}),
                       hidden.number({1}));
  };
  const std::any quiet = subject.op.with_quiet_padding(recipe).value();
  CHECK(inputs(recipe) == "0 1 1 inf");
  CHECK(inputs(quiet) == "0 1 -1 0");
  CHECK(!subject.op.with_quiet_padding(quiet));
}

TEST_CASE("A batch shrinks to the least that its failure needs, in explicit values") {
  const Subject subject = GENERATE(full_permute(), full_combine());
  const auto fails = [](const std::any& recipe) {
    const Batch batch = batch_of(recipe);
    return batch.real_row_count() > 0 && batch.real_row_count() < batch.tokens && batch.ep_rank > 0;
  };
  int failing = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const std::any recipe = subject.draw(seed, 1 << 12);
    if (!fails(recipe)) continue;
    ++failing;
    const std::any least = subject.shrink(recipe, fails);
    CHECK(subject.text(least) ==
          R"({"tokens":2,"real_tokens":1,"hidden":1,"top_k":1,"local_experts":1,"ep_size":2,"ep_rank":1,)"
          R"("routing":{"ids":[[0],[0]]},"rows":{"values":[[1],[1]]},"weights":{"values":[[1],[1]]}})");
    const char* const remote = batch_of(least).verb == Verb::permute ? "expert_parallel" : "unrouted";
    CHECK(subject.op.traits(least, subject.contract) == Traits{remote, "padded"});
  }
  CHECK(failing >= 3);
}

TEST_CASE("A token names an expert twice only under a contract that allows it") {
  Subject subject = full_permute();
  const auto repeats = [&](uint64_t seed) {
    const Batch batch = batch_of(subject.draw(seed, 256));
    const std::vector<int64_t> ids = chosen_experts(batch);
    for (int64_t pair = 1; pair < batch.pairs(); ++pair) {
      if (pair % batch.top_k > 0 && ids[pair] >= 0 && ids[pair] == ids[pair - 1]) return true;
    }
    return false;
  };
  const auto count = [&] {
    int cases = 0;
    for (uint64_t seed = 0; seed < 200; ++seed) cases += repeats(seed) ? 1 : 0;
    return cases;
  };
  const std::any twice = subject.parse(
      R"({"tokens": 1, "hidden": 1, "top_k": 2, "local_experts": 2, "routing": {"ids": [[1, 1]]}})");
  CHECK(count() == 0);
  CHECK(subject.op.outside(twice, subject.contract) == "a token's experts must differ");
  subject.contract.rules["repeated_experts"] = "allowed";
  CHECK(count() >= 20);
  CHECK(!subject.op.outside(twice, subject.contract));
}

TEST_CASE("A shrunk batch repeats an expert only if its failure needs that") {
  Subject subject = full_permute();
  subject.contract.rules["repeated_experts"] = "allowed";
  const std::any start = subject.parse(R"({"tokens": 9, "hidden": 1, "top_k": 4, "local_experts": 8,
      "routing": {"pattern": "uniform", "repeats": "slots"}})");
  const auto least = [&](bool (*fails)(const Batch&)) {
    return subject.shrink(start, [&](const std::any& recipe) { return fails(batch_of(recipe)); });
  };
  const std::any wide = least([](const Batch& batch) { return batch.top_k > 1; });
  CHECK(subject.op.traits(wide, subject.contract).empty());
  const std::any repeated = least([](const Batch& batch) { return batch.has_repeats(); });
  CHECK(batch_of(repeated).routing.ids == std::vector<std::vector<int64_t>>{{0, 0}});
  CHECK(subject.op.traits(repeated, subject.contract) == Traits{"repeated_expert"});
}

TEST_CASE("Repeated experts and a dense expert_output expand to the bits that saved cases rely on") {
  const Subject subject(Verb::combine, R"({"arguments": ["weights", "expert_ids", "expert_map", "scale"]})");
  Call call;
  std::string digests;
  for (const std::string_view repeats : enum_names<Repeats>) {
    subject.run(
        subject.parse(fmt::format(R"({{"tokens": 9, "hidden": 3, "top_k": 4, "local_experts": 5, "ep_size": 2,
        "expert_map": "shuffled", "scale": 2.5, "layout": {{"input": {{"row_gap": 1}}}}, "padding": {{"values": "nan"}},
        "routing": {{"pattern": "uniform", "sentinels": "slots", "repeats": "{}"}}}})",
                                  repeats)),
        call);
    digests += fmt::format("{:08x} ", call.digest() >> 32);
  }
  CHECK(digests == "e036f7ec 81d4656d a60679f7 1b312835 ");
}

TEST_CASE("Every dispatcher pattern expands to the bits that it always did") {
  const std::pair<const char*, const char*> pins[] = {
      {R"("routing": {"pattern": "cyclic", "seed": 5})", "3af32c44c8372b02"},
      {R"("routing": {"pattern": "uniform", "seed": 5, "sentinels": "slots"})", "d9efa78b0de4ac15"},
      {R"("routing": {"pattern": "skewed", "seed": 5, "sentinels": "rows"})", "1a542226126f0b2b"},
      {R"("routing": {"pattern": "same", "seed": 5})", "85024638e915a314"},
      {R"("routing": {"pattern": "sparse", "seed": 5})", "ce9c3680e5d5227b"},
      {R"("routing": {"pattern": "local", "seed": 5})", "c33f7b550fcf95d6"},
      {R"("routing": {"pattern": "edges", "seed": 5})", "b07263ecff9306f4"},
      {R"("rows": {"seed": 5}, "weights": {"seed": 6})", "9b3af69c0cf23f13"},
      {R"("rows": {"pattern": "noise", "seed": 5}, "weights": {"pattern": "noise", "seed": 6})",
       "130194580fba7434"},
      {R"("rows": {"pattern": "wide", "seed": 5}, "weights": {"pattern": "wide", "seed": 6})",
       "761b77a97376beb7"},
      {R"("rows": {"pattern": "wide"}, "dtype": "float16")", "35cfc7ca5377b779"},
      {R"("rows": {"pattern": "noise"}, "dtype": "bfloat16")", "a19357df67a8a2df"},
      {R"("padding": {"ids": "stale", "values": "stale"})", "0193619484f2d20f"},
      {R"("padding": {"ids": "zero", "values": "nan"})", "7b9eee417d18b6b0"},
      {R"("padding": {"ids": "wild", "values": "infinite"})", "db8101c8ac31806d"},
      {R"("padding": {"ids": "wild"}, "index_dtype": "int64")", "d3adcf19f81f7f3d"},
      {R"("layout": {"input": {"row_gap": 1}, "ids": {"offset": 2}, "weights": {"row_gap": 3}})",
       "6a71a169b1fb7abd"}};
  Call call;
  const auto digest = [&](const Subject& subject, std::string_view keys, const Step& step = {}) {
    const std::any recipe = subject.parse(
        fmt::format(R"({{"tokens": 24, "real_tokens": 41, "sp_rank": 1, "hidden": 19, "top_k": 3, )"
                    R"("local_experts": 5, "ep_size": 3, "ep_rank": 1, "alignment": 4, {}}})",
                    keys));
    call.clear();
    subject.op.expand(subject.op.at_step(recipe, step, subject.contract), subject.contract, call);
    return fmt::format("{:08x}", call.digest() >> 32);
  };
  for (const auto& [keys, pin] : pins) {
    INFO(keys);
    CHECK(digest(full_permute(), keys) + digest(full_combine(), keys) == pin);
  }

  Subject other = full_combine();
  other.contract.rules["filler"] = "past_end";
  other.contract.rules["source_unit"] = "pair";
  other.contract.rules["positions_by"] = "expert";
  CHECK(digest(other, R"("shuffle": 5)") == "2163ebe2");
  CHECK(digest(full_permute(), R"("routing": {"pattern": "uniform"})", {Action::replay, 3, 2}) == "2e878104");
}

}  // namespace warpsift::dispatcher::test
