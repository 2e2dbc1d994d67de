#include "reference/kv/write/reference.hpp"

#include <cmath>
#include <set>

#include "generators/kv/write/addresses.hpp"
#include "harness/run/elements.hpp"
#include "harness/run/pieces.hpp"
#include "model/detail.hpp"
#include "tests/catch.hpp"
#include "tests/kv/common/support.hpp"

namespace warpsift::kv::testing {
namespace {

using List = std::vector<int64_t>;
using Row = HostWriter::Row;

Verdict judged(const Subject& subject, const std::any& recipe, const HostWriter& writer, Call& call) {
  return judged_write(subject, recipe, writer, call);
}

/// The smallest form of the first drawn case on which a writer breaks `rule`.
WriteRecipe smallest_failure(const Subject& subject, const HostWriter& writer, std::string_view rule) {
  Call call;
  const auto fails = [&](const std::any& recipe) {
    return rule_in(judged(subject, recipe, writer, call)) == rule;
  };
  for (uint64_t seed = 0; seed < 200; ++seed) {
    if (fails(subject.draw(seed)))
      return std::any_cast<WriteRecipe>(subject.shrink(subject.draw(seed), fails));
  }
  FAIL("no case breaks the rule " << rule);
  return {};
}

TEST_CASE("The write reference gives each slot its token, and leaves the dummy block unspecified") {
  const Pool pool{.blocks = 3, .block_size = 2, .dummy_block = 1};
  CHECK(tokens_by_slot(pool, List{5, -1, 0, 2, 2}) ==
        List{2, untouched, unspecified, unspecified, untouched, 0});
  CHECK(tokens_by_slot({.blocks = 2}, {}) == List{untouched, untouched});
}

TEST_CASE("A write's addresses say the same as slots, as blocks and offsets, and as page tables") {
  const Subject subject("kv.write", "{}");
  const Addresses addresses = addresses_of(std::any_cast<WriteRecipe>(subject.parse(R"({
      "blocks": 5, "block_size": 2, "heads": 1, "head_size": 1, "placement": "descending",
      "requests": [{"cached": 1, "tokens": 2}, {"tokens": 2}], "padding": "dummy_block", "real": 3})")));
  CHECK(addresses.slots == List{9, 6, 4, 2});
  CHECK(addresses.block_ids == List{4, 3, 2, 1});
  CHECK(addresses.block_offsets == List{1, 0, 0, 0});
  CHECK(addresses.batch_indices == List{0, 0, 1, 2});
  CHECK(addresses.positions == List{1, 2, 0, 0});
  CHECK(addresses.page_ids == List{4, 3, 2, 1});
  CHECK(addresses.page_indptr == List{0, 2, 3, 4});
  CHECK(addresses.last_page_lengths == List{1, 2, 1});
  CHECK(addresses.dummy_block == 1);
}

TEST_CASE("A cache's strides are those of the tensor that it is a view of") {
  Storage storage{.blocks = 4, .block_size = 16, .heads = 8, .head_size = 128};
  CHECK(storage.cache_layout(Half::value) == Layout::dense(DType::float32, {4, 16, 8, 128}));
  CHECK(storage.joint_cache_layout().strides == Shape{16384, 65536, 1024, 128, 1});
  storage.interleaved = true;
  CHECK(storage.joint_cache_layout() == Layout::dense(DType::float32, {4, 2, 16, 8, 128}));
  storage.order = Order::hnd;
  CHECK(storage.cache_layout(Half::value).strides == Shape{32768, 128, 2048, 1});
  CHECK(storage.cache_layout(Half::value).offset == 16384);
}

TEST_CASE("A far cache that holds both halves is sent as one piece for each run of blocks") {
  const Subject subject("kv.write", R"({"arguments": ["kv_cache", "block_ids"], "layouts": ["nhd", "far"]})");
  const std::string recipe = R"({"dtype": "float16", "blocks": 2, "block_size": 4, "heads": 1, "head_size": 8,
      "requests": [{"tokens": 5}], "far": 2147483648, "interleaved": )";
  const auto pieces = [&](const char* interleaved, int64_t first_block) {
    Call call;
    subject.op.expand(subject.parse(recipe + interleaved + "}"), subject.contract, call);
    CHECK(call.before("block_ids").integer({4}) == first_block + 1);
    std::vector<std::size_t> numbers;
    for (const Piece& piece :
         pieces_of(*std::ranges::find(call.arguments(), "kv_cache", &Call::Argument::name)))
      numbers.insert(numbers.end(), {piece.near, piece.far, piece.bytes});
    return numbers;
  };
  constexpr std::size_t far = std::size_t{1} << 32;
  CHECK(pieces("true", 1 << 25) == std::vector<std::size_t>{0, far, 256});
  CHECK(pieces("false", 1 << 26) == std::vector<std::size_t>{0, far, 128, 128, 2 * far + 128, 128});
}

TEST_CASE("The arrays of a page table come in every mix of int32 and int64") {
  const Subject subject("kv.write", R"({"arguments": ["page_ids"], "index_dtypes": ["int32", "int64"]})");
  Call call;
  std::set<int> mixes;
  for (uint64_t seed = 0; seed < 2000 && mixes.size() < 16; ++seed) {
    call.clear();
    subject.op.expand(subject.draw(seed, 16), subject.contract, call);
    int mix = 0;
    for (const char* name : {"batch_indices", "positions", "page_ids", "page_indptr"})
      mix = 2 * mix + (call.before(name).dtype() == DType::int64 ? 1 : 0);
    mixes.insert(mix);
  }
  CHECK(mixes.size() == 16);
}

TEST_CASE("A correct writer passes in every form of cache and address, at every step") {
  Call call;
  for (const char* arguments :
       {R"(["slots", "real_tokens"])", R"(["kv_cache", "block_ids", "block_offsets"])",
        R"(["batch_indices", "positions", "page_ids", "page_indptr", "real_tokens"])",
        R"(["packed_key_cache"])", R"(["packed_value_cache", "block_ids"])"}) {
    const Subject subject("kv.write", wide_write_contract(arguments));
    for (uint64_t seed = 0; seed < 300; ++seed) {
      const std::any recipe = subject.draw(seed);
      INFO(arguments << subject.text(recipe));
      REQUIRE(rule_in(judged(subject, recipe, {}, call)) == "passed");
      const std::deque<Call::Argument> captured = call.arguments();

      const int64_t height = subject.op.padded_height(recipe, subject.contract).value_or(0);
      const Step step{Action::replay, static_cast<int64_t>(seed) % (height + 1), 1};
      REQUIRE(rule_in(judged(subject, subject.op.at_step(recipe, step, subject.contract), {}, call)) ==
              "passed");
      REQUIRE(std::ranges::equal(captured, call.arguments(), {}, &Call::Argument::layout,
                                 &Call::Argument::layout));
    }
  }
}

TEST_CASE("The write judge notices a flipped bit exactly where the definition fixes one") {
  const Subject subject("kv.write", wide_write_contract(R"(["kv_cache"])"));
  const std::any recipe = subject.parse(R"({
      "blocks": 4, "block_size": 2, "heads": 2, "head_size": 3, "order": "hnd", "dtype": "float16",
      "requests": [{"cached": 1, "tokens": 3}], "padding": "dummy_block", "real": 2})");
  const std::array<std::string, 8> by_slot{"stray_write", "stored", "stored",      "stray_write",
                                           "passed",      "passed", "stray_write", "stray_write"};
  Call call;
  Features features;
  REQUIRE(rule_in(judged(subject, recipe, {}, call)) == "passed");
  for (int64_t i = 0; i < 8 * 2 * 2 * 3; ++i) {
    const int64_t slot = i / 12;
    std::byte& byte =
        call.after("kv_cache").address({slot / 2, i / 6 % 2, slot % 2, i / 3 % 2, i % 3})[i % 2];
    byte ^= std::byte{1};
    CHECK(rule_in(subject.op.judge(recipe, subject.contract, call, features)) == by_slot[slot]);
    byte ^= std::byte{1};
  }
}

TEST_CASE("A misplaced token is reported in words") {
  const Subject subject("kv.write", "{}");
  Call call;
  const std::any recipe = subject.parse(
      R"({"blocks": 1, "block_size": 2, "heads": 1, "head_size": 1, "requests": [{"tokens": 2}]})");
  const Verdict verdict =
      judged(subject, recipe, {.tamper = [](Row& row, const Call&) { row.token = 0; }}, call);
  REQUIRE(verdict.failure);
  CHECK(verdict.failure->summary ==
        "token 1's key must reach block 0, offset 1, but head 0 there holds head 0 of token 0's key");
  CHECK(verdict.failure->expected == "element 0 = 2 (0x40000000)");
  CHECK(verdict.failure->actual == "element 0 = 1 (0x3f800000)");
}

TEST_CASE("Broken writers are found, and shrink to what breaks them") {
  const Subject subject("kv.write", wide_write_contract(R"(["slots", "real_tokens"])"));
  const auto check = [&](const HostWriter& writer, std::string_view rule, const Traits& wanted,
                         int64_t tokens) {
    const WriteRecipe recipe = smallest_failure(subject, writer, rule);
    INFO(subject.text(recipe));
    CHECK(write_traits(recipe, subject.contract) == wanted);
    CHECK(recipe.tokens() <= tokens);
    CHECK(recipe.storage.cache_layout(Half::key).elements() <= 4);
  };
  SECTION("one that ignores the count") { check({.heeds_count = false}, "stray_write", {"count"}, 1); }
  SECTION("one that stores a sentinel's token in slot 0") {
    const auto clamp = [](Row& row, const Call&) {
      if (row.block < 0) row.block = row.offset = 0;
    };
    check({.tamper = clamp}, "stray_write", {"sentinel"}, 1);
  }
  SECTION("one that drops the tail after its last whole vector") {
    check({.tamper = [](Row& row, const Call&) { row.bytes -= row.bytes % 16; }}, "stored", {}, 1);
  }
  SECTION("one that takes the cache for dense") {
    const auto dense = [](Row& row, const Call& call) {
      const Layout& layout = call.before("key_cache").layout();
      if (layout.strides[0] == 2 * layout.elements() / layout.shape[0] &&
          call.before("value_cache").layout().offset > layout.offset)
        row.block /= 2;
    };
    check({.tamper = dense}, "stored", {"interleaved"}, 2);
  }
  SECTION("one that loses NaNs") {
    const auto lose_nan = [](Row& row, const Call& call) {
      if (std::isnan(call.before("key").number({row.token, row.head}))) row.bytes = 0;
    };
    CHECK(write_traits(smallest_failure(subject, {.tamper = lose_nan}, "stored"), subject.contract)
              .contains("any_bits"));
  }
}

TEST_CASE("Five-dimensional caches have vLLM's shapes") {
  Storage storage{.dtype = DType::float16, .blocks = 4, .block_size = 16, .heads = 2, .head_size = 64};
  storage.packing = Packing::keys;
  CHECK(storage.cache_layout(Half::key) == Layout::dense(DType::float16, {4, 2, 8, 16, 8}));
  CHECK(storage.cache_layout(Half::value) == Layout::dense(DType::float16, {4, 2, 64, 16}));
  storage.packing = Packing::both;
  CHECK(storage.cache_layout(Half::value) == Layout::dense(DType::float16, {4, 2, 2, 64, 8}));
  storage.set_cache_dtype(DType::float8_e4m3fn);
  CHECK(storage.cache_layout(Half::key) == Layout::dense(DType::float8_e4m3fn, {4, 2, 4, 16, 16}));
}

TEST_CASE("A flipped bit in a five-dimensional cache is blamed on its element") {
  for (const auto& [packing, values] :
       {std::pair{"keys", "transposed_value_cache"}, {"both", "packed_value_cache"}}) {
    const Subject subject("kv.write", wide_write_contract(std::string("[\"") + values + "\"]"));
    const std::any recipe = subject.parse(std::string(R"({"packing": ")") + packing + R"(", "pack": 2,
        "blocks": 2, "block_size": 4, "heads": 2, "head_size": 4, "requests": [{"cached": 1, "tokens": 2}]})");
    Call call;
    Features features;
    REQUIRE(rule_in(judged(subject, recipe, {}, call)) == "passed");
    for (const char* name : {"packed_key_cache", values}) {
      const Tensor cache = call.after(name);
      std::multiset<std::string> rules;
      for (int64_t i = 0; i < cache.layout().elements(); ++i) {
        cache.address()[4 * i] ^= std::byte{1};
        const Verdict verdict = subject.op.judge(recipe, subject.contract, call, features);
        cache.address()[4 * i] ^= std::byte{1};
        REQUIRE(verdict.failure);
        rules.insert(verdict.failure->rule);
        const std::optional<Claim> claim = detail_of(*verdict.failure).claim;
        REQUIRE(claim);
        CHECK(claim->holds.tensor == name);
        CHECK(claim->holds.index == element_index(cache.layout(), 4 * i));
      }
      CHECK(rules.count("stored") == 2 * 2 * 4);
      CHECK(rules.count("stray_write") == 6 * 2 * 4);
    }
  }
}

TEST_CASE("A writer that has threads for only some packs of a token is found") {
  const Subject subject("kv.write", wide_write_contract(R"(["packed_key_cache"])"));
  const auto eight_packs = [](Row& row, const Call& call) {
    const Tensor keys = call.before("packed_key_cache");
    const int64_t packs = std::clamp<int64_t>(8 - row.head * keys.size(2), 0, keys.size(2));
    row.bytes = packs * keys.size(4) * size_of(keys.dtype());
  };
  const WriteRecipe recipe = smallest_failure(subject, {.tamper = eight_packs}, "stored");
  INFO(subject.text(recipe));
  CHECK(write_traits(recipe, subject.contract).empty());
  CHECK(recipe.tokens() == 1);
  CHECK(recipe.storage.heads * recipe.storage.head_size <= 16 * recipe.storage.pack_size());
}

/// A writer that skips the slot that it is told of, or else slot 0.
void skip_reserved(Row& row, const Call& call) {
  const int64_t reserved = call.has("reserved_slot") ? call.before("reserved_slot").integer() : 0;
  if (row.block * call.before("key_cache").size(1) + row.offset == reserved) row.block = -1;
}

TEST_CASE("A padding row of NaN must not reach reserved slot 0") {
  const Subject finite("kv.write", R"({"reserved": "finite"})");
  const Subject unchanged("kv.write", R"({"reserved": "untouched"})");
  const auto padded_with = [&](const std::string& garbage) {
    return finite.parse(
        R"({"blocks": 3, "block_size": 1, "heads": 1, "head_size": 2, "requests": [{"tokens": 2}],
        "padding": "reserved_slot", "reserved": 0, "real": 1, "garbage": ")" +
        garbage + "\"}");
  };
  Call call;
  const Verdict verdict = judged(finite, padded_with("nan"), {}, call);
  CHECK(call.before("slots").integer({0}) == 1);
  CHECK(call.before("slots").integer({1}) == 0);
  CHECK(std::isnan(call.before("key").number({1})));
  REQUIRE(verdict.failure);
  CHECK(verdict.failure->summary ==
        "block 0, offset 0 is reserved and must stay finite, but head 0 of its key now holds head 0 of "
        "token 1's key");
  CHECK(detail_of(*verdict.failure).claim);

  CHECK(rule_in(judged(finite, padded_with("stale"), {}, call)) == "passed");
  CHECK(rule_in(judged(unchanged, padded_with("stale"), {}, call)) == "reserved_slot");
  CHECK(rule_in(judged(finite, padded_with("nan"), {.tamper = skip_reserved}, call)) == "passed");
  CHECK(rule_in(judged(unchanged, padded_with("nan"), {.tamper = skip_reserved}, call)) == "passed");
}

TEST_CASE("A writer that skips the reserved slot passes in every form of address, at every step") {
  Call call;
  for (const std::string arguments : {"[]", R"(["reserved_slot"])", R"(["reserved_slot", "block_ids"])",
                                      R"(["reserved_slot", "page_ids"])"}) {
    const Subject subject("kv.write", R"({"reserved": "untouched", "arguments": )" + arguments + "}");
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const std::any recipe = subject.draw(seed);
      INFO(arguments << subject.text(recipe));
      const int64_t height = subject.op.padded_height(recipe, subject.contract).value_or(0);
      const Step step{Action::replay, static_cast<int64_t>(seed) % (height + 1), 1};
      for (const std::any& each : {recipe, subject.op.at_step(recipe, step, subject.contract)})
        REQUIRE(rule_in(judged(subject, each, {.tamper = skip_reserved}, call)) == "passed");
    }
  }
}

TEST_CASE("Writers that mishandle the reserved slot are found, and shrink to what breaks them") {
  const Subject subject("kv.write", R"({"reserved": "finite", "arguments": ["reserved_slot"]})");
  SECTION("one that stores padding there") {
    const WriteRecipe recipe = smallest_failure(subject, {}, "reserved_slot");
    CHECK(write_traits(recipe, subject.contract) == Traits{"reserved_slot"});
    CHECK(recipe.garbage == Garbage::nan);
    CHECK(recipe.storage.cache_layout(Half::key).elements() <= 2);
  }
  SECTION("one that skips slot 0 whatever it is told") {
    const HostWriter writer{.tamper = [](Row& row, const Call&) {
      if (row.block == 0 && row.offset == 0) row.block = -1;
    }};
    CHECK(!smallest_failure(subject, writer, "stored").reserved);
    CHECK(write_traits(smallest_failure(subject, writer, "reserved_slot"), subject.contract) ==
          Traits{"nonzero_reserved_slot", "reserved_slot"});
  }
}

TEST_CASE("Real tokens hold normal numbers unless the contract admits any bits") {
  const Subject subject("kv.write", R"({"dtypes": ["float32", "float16", "bfloat16"]})");
  Call call;
  double least = 1;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const auto recipe = std::any_cast<WriteRecipe>(subject.draw(seed));
    call.clear();
    subject.op.expand(recipe, subject.contract, call);
    for (int64_t token = 0; token < recipe.real_row_count(); ++token) {
      const double number = call.before("value").number({token});
      least = std::min(least, std::isfinite(number) ? std::abs(number) : 0);
    }
  }
  CHECK(least >= 0x1p-14);
}

}  // namespace
}  // namespace warpsift::kv::testing
