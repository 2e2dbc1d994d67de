// Float8 and MLA caches.
#include "reference/kv/write/quantise.hpp"

#include <cmath>
#include <cstring>

#include "generators/kv/write/recipe.hpp"
#include "harness/run/run_case.hpp"
#include "model/errors.hpp"
#include "tests/catch.hpp"
#include "tests/kv/common/support.hpp"

namespace warpsift::kv::testing {
namespace {

constexpr DType e4m3 = DType::float8_e4m3fn;
constexpr DType e5m2 = DType::float8_e5m2;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr const char* two_scales = R"(["key_scale", "value_scale"], "scales": "per_head")";

/// A wide contract with float8 caches. `arguments` may go on to further keys.
Subject float8_subject(const std::string& arguments) {
  return {"kv.write", wide_write_contract(arguments + R"(, "cache_dtype": "any")")};
}

uint8_t divided(const Float8& format, float number, float scale) { return format.bits(number / scale); }

/// Does what a target would do with a call that has slots, in every form of cache and scale.
struct PartsWriter {
  std::function<uint8_t(const Float8&, float number, float scale)> convert = divided;
  bool heeds_heads = true;
  bool heeds_value_scale = true;
  int64_t rope_tile = 1;  ///< The rotary part begins at a multiple of this in a shared row.

  void operator()(const Call& call) const {
    const Tensor slots = call.before("slots");
    for (int64_t token = 0; token < slots.size(0); ++token) {
      if (slots.integer({token}) < 0) continue;
      for (const bool second : {false, true}) write(call, token, slots.integer({token}), second);
    }
  }

  void write(const Call& call, int64_t token, int64_t slot, bool second) const {
    const bool mla = call.has("latent");
    const bool joint = call.has("mla_cache");
    const std::string name = mla ? (second ? "rope" : "latent") : (second ? "value" : "key");
    const Tensor source = call.before(name);
    const Tensor cache = call.after(joint ? "mla_cache" : name + "_cache");
    const Tensor scales = call.before(call.has("scale")             ? "scale"
                                      : second && heeds_value_scale ? "value_scale"
                                                                    : "key_scale");
    const int64_t start = joint && second ? call.before("latent").size(1) / rope_tile * rope_tile : 0;
    std::vector<float> row(source.size(mla ? 1 : 2));
    for (int64_t head = 0; head < (mla ? 1 : source.size(1)); ++head) {
      auto* const place =
          cache.data<uint8_t>({slot / cache.size(1), slot % cache.size(1), mla ? start : head});
      if (cache.dtype() == source.dtype()) {
        std::memcpy(place, source.address({token, head}), row.size() * size_of(source.dtype()));
        continue;
      }
      const float scale = *scales.data<float>({heeds_heads ? head % scales.size(0) : 0});
      source.read({token, head}, row);
      for (std::size_t i = 0; i < row.size(); ++i)
        place[i] = convert(Float8::of(cache.dtype()), row[i], scale);
    }
  }
};

Verdict judged_parts(const Subject& subject, const std::any& recipe, const PartsWriter& writer, Call& call) {
  return judged_write(subject, recipe, writer, call);
}

/// The smallest form of the first drawn case that a writer fails.
std::optional<WriteRecipe> smallest_failure(const Subject& subject, const PartsWriter& writer) {
  Call call;
  const auto fails = [&](const std::any& recipe) {
    return judged_parts(subject, recipe, writer, call).failure.has_value();
  };
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const std::any recipe = subject.draw(seed);
    INFO(subject.text(recipe));
    REQUIRE(subject.op.outside(recipe, subject.contract).value_or("inside") == "inside");
    if (fails(recipe)) return std::any_cast<WriteRecipe>(subject.shrink(recipe, fails));
  }
  return std::nullopt;
}

TEST_CASE("Float8 has the published limits, and rounds every tie to the even neighbour") {
  CHECK(Float8::of(e4m3).largest() == 448);
  CHECK(Float8::of(e4m3).value(1) == 0x1p-9F);
  CHECK(std::isnan(Float8::of(e4m3).value(0x7F)));
  CHECK(Float8::of(e5m2).value(0xFC) == -infinity);
  for (uint8_t code = 0; code <= 0x7C; ++code)
    CHECK(Float8::of(e5m2).value(code) == float16_value(code << 8));
  for (const Float8 format : {Float8::of(e4m3), Float8::of(e5m2)}) {
    for (uint8_t code = 0; code < format.largest_bits; ++code) {
      const float tie = (format.value(code) + format.value(code + 1)) / 2;
      CHECK(format.bits(-format.value(code)) == (0x80 | code));
      CHECK(format.bits(std::nextafter(tie, 0.0F)) == code);
      CHECK(format.bits(tie) == code + code % 2);
      CHECK(format.bits(std::nextafter(tie, infinity)) == code + 1);
    }
    CHECK(format.bits(infinity) == format.largest_bits);
  }
}

TEST_CASE("The float8 reference leaves a choice only within the bound of a tie") {
  const auto ends = [](Quotient quotient, float number, float scale) {
    const Allowed allowed =
        Quantiser(DType::bfloat16, e4m3, quotient, Overflow::saturate, scale).allowed(number);
    return std::vector{allowed.low, allowed.high};
  };
  using Ends = std::vector<float>;
  CHECK(ends(Quotient::exact, 51, 3) == Ends{16, 16});
  CHECK(ends(Quotient::approximate, 51, 3) == Ends{16, 18});
  CHECK(ends(Quotient::approximate, -51.25F, 3) == Ends{-18, -18});
  CHECK(ends(Quotient::source_dtype, -51.25F, 3) == Ends{-18, -16});
  CHECK(ends(Quotient::source_dtype, 34, 2) == Ends{16, 16});
  CHECK(ends(Quotient::approximate, 0x1p127F, 0x1p-14F) == Ends{448, 448});

  const Quantiser saturating(DType::float32, e5m2, Quotient::exact, Overflow::saturate, 1);
  CHECK_FALSE(saturating.allowed(1e9F).admits(infinity));
  CHECK(saturating.allowed(infinity).admits(infinity));
  CHECK(saturating.allowed(-infinity).admits(-57344));
  CHECK_FALSE(saturating.allowed(infinity).admits(NAN));
  CHECK_FALSE(saturating.allowed(NAN).admits(57344));
}

/// A writer that drops the sign of a zero in some calls. The reference allows either sign.
class SignDroppingWriter final : public Launcher {
 public:
  std::function<bool(const Call&)> drops = [](const Call&) { return false; };

  Call& new_call() override {
    call_.clear();
    return call_;
  }
  void launch(const char* /*verb*/) override {
    call_.mirror();
    const auto convert = [dropping = drops(call_)](const Float8& format, float number, float scale) {
      const uint8_t bits = divided(format, number, scale);
      return dropping && bits == 0x80 ? uint8_t{0} : bits;
    };
    PartsWriter{convert}(call_);
  }
  void capture() override { FAIL("no case has a graph"); }
  void replay() override { FAIL("no case has a graph"); }

 private:
  Call call_;
};

TEST_CASE("The batch and repeat checks compare the bits of a float8 cache") {
  SignDroppingWriter writer;
  const auto first_broken_rule = [&](const std::string& arguments, const std::string& promise) {
    const Subject subject = float8_subject(arguments + ", \"" + promise + "\": true");
    Features features;
    for (uint64_t seed = 0; seed < 500; ++seed) {
      const Case twice{"kv.write", "", subject.draw(seed), std::vector<Step>(2)};
      if (const Verdict verdict = run_case(twice, subject.contract, writer, features); verdict.failure)
        return verdict.failure->rule;
    }
    return std::string("none");
  };
  for (const char* arguments : {two_scales, R"(["mla_cache", "scale"])"}) {
    writer.drops = [](const Call&) { return true; };
    CHECK(first_broken_rule(arguments, "batch_invariant") == "none");
    CHECK(first_broken_rule(arguments, "repeatable") == "none");
    writer.drops = [](const Call& call) { return call.before("slots").size(0) > 1; };
    CHECK(first_broken_rule(arguments, "batch_invariant") == "row-alone");
    writer.drops = [calls = 0](const Call&) mutable { return ++calls % 2 == 0; };
    CHECK(first_broken_rule(arguments, "repeatable") == "same-input");
  }
}

TEST_CASE("Correct float8 and MLA writers pass in every form") {
  for (const char* arguments : {two_scales, R"(["mla_cache", "scale"], "quotient": "exact")",
                                R"(["latent", "rope", "key_scale", "value_scale"])"}) {
    INFO(arguments);
    Subject subject = float8_subject(arguments);
    subject.contract.dtypes.insert(subject.contract.dtypes.end(), {e4m3, e5m2});
    CHECK_FALSE(smallest_failure(subject, {}));
  }
}

TEST_CASE("A looser conversion passes only under the rule that admits it") {
  const auto check = [](const PartsWriter& writer, const char* rule, const char* loose, const char* strict) {
    Subject subject = float8_subject(two_scales);
    subject.contract.dtypes = {loose == std::string_view("source_dtype") ? DType::float16 : DType::float32};
    subject.contract.rules[rule] = loose;
    CHECK_FALSE(smallest_failure(subject, writer));
    subject.contract.rules[rule] = strict;
    CHECK(smallest_failure(subject, writer));
  };
  check({[](const Float8& format, float number, float scale) { return format.bits(number * (1 / scale)); }},
        "quotient", "approximate", "exact");
  check({[](const Float8& format, float number, float scale) {
          const auto half = [](float value) { return rounded_to(DType::float16, value); };
          return format.bits(half(number * half(1 / half(scale))));
        }},
        "quotient", "source_dtype", "approximate");
  check({[](const Float8& format, float number, float scale) {
          return std::abs(number / scale) > format.largest() ? uint8_t{0x7F} : divided(format, number, scale);
        }},
        "overflow", "unspecified", "saturate");
}

TEST_CASE("Broken float8 writers are found, and shrink to one number") {
  const Subject subject = float8_subject(two_scales);
  const auto check = [&](const PartsWriter& writer, const Traits& wanted) {
    const WriteRecipe recipe = smallest_failure(subject, writer).value();
    INFO(subject.text(recipe));
    Traits found = write_traits(recipe, subject.contract);
    CHECK(found.erase("float8_e4m3fn_cache") + found.erase("float8_e5m2_cache") == 1);
    CHECK(found == wanted);
    CHECK(recipe.storage.numbers.size() == 1);
    CHECK(recipe.storage.cache_layout(Half::key).elements() <= 2);
  };
  const auto unless = [](auto broken, uint8_t bits) {
    return PartsWriter{[=](const Float8& format, float number, float scale) {
      return broken(format, std::abs(number / scale)) ? bits : divided(format, number, scale);
    }};
  };
  SECTION("one that rounds ties away from zero") {
    check({[](const Float8& format, float number, float scale) {
            return format.bits(number / scale * (1 + 0x1p-23F));
          }},
          {});
  }
  SECTION("one that multiplies by the scale") {
    check({[](const Float8& format, float number, float scale) { return format.bits(number * scale); }},
          {"scaled"});
  }
  SECTION("one that does not saturate") {
    check(unless([](const Float8& format, float size) { return size > 1.1F * format.largest(); }, 0x7F),
          {"overflow"});
  }
  SECTION("one that flushes subnormals") {
    check(unless([](const Float8& format, float size) { return size < format.least_normal; }, 0),
          {"subnormal"});
  }
  SECTION("one that clamps NaN") {
    check(unless([](const Float8&, float size) { return std::isnan(size); }, 0x7B), {"nan"});
  }
  SECTION("one that has one scale for all heads") { check({.heeds_heads = false}, {"head_scales"}); }
  SECTION("one that scales values like keys") {
    check({.heeds_value_scale = false}, {"scaled", "value_scales"});
  }
}

TEST_CASE("A wrong float8 element is reported with its quotient") {
  const Subject subject = float8_subject(two_scales);
  const std::any recipe = subject.parse(R"({"blocks": 1, "block_size": 1, "heads": 1, "head_size": 1,
      "cache_dtype": "float8_e4m3fn", "scales": [2], "numbers": [34], "requests": [{"tokens": 1}]})");
  Call call;
  const Verdict verdict = judged_parts(
      subject, recipe, {[](const Float8& format, float, float) { return format.bits(18); }}, call);
  CHECK(verdict.failure.value().expected == "element 0 = 16, for 34 / 2 in float8_e4m3fn");
  CHECK(verdict.failure.value().actual == "element 0 = 18 (0x59)");
}

TEST_CASE("An MLA writer that misplaces the rotary part is found, and shrinks to two elements") {
  const WriteRecipe recipe =
      smallest_failure(float8_subject(R"(["mla_cache", "scale"])"), {.rope_tile = 16}).value();
  CHECK(recipe.storage.joint_cache_layout().shape == Shape{1, 1, 2});
  CHECK_FALSE(recipe.storage.quantisation.cache_dtype);
}

TEST_CASE("Float8 and MLA recipes are valid only when whole, and reach only contracts that ask for them") {
  const auto why = [](const char* contract, const std::string& fields) -> std::string {
    const Subject subject("kv.write", contract);
    const std::string base =
        R"({"blocks": 1, "block_size": 1, "head_size": 1, "requests": [{"tokens": 1}], )";
    try {
      return subject.op.outside(subject.parse(base + fields + "}"), subject.contract).value_or("");
    } catch (const InputError& error) {
      return error.what();
    }
  };
  const std::string float8 = R"("heads": 2, "cache_dtype": "float8_e5m2")";
  const char* const one_scale = R"({"cache_dtype": "float8", "arguments": ["scale"]})";
  CHECK(why("{}", R"("heads": 1, "rope_size": 1)") == "it has an MLA cache");
  CHECK(why(R"({"arguments": ["rope"]})", R"("heads": 1)") == "it has keys and values, not an MLA cache");
  CHECK(why("{}", float8) == "it has a float8_e5m2 cache");
  CHECK(why(R"({"cache_dtype": "any"})", float8 + R"(, "scales": [2])") == "it has scales");
  CHECK(why(one_scale, R"("heads": 1)") == "it has a float32 cache");
  CHECK(why(one_scale, float8 + R"(, "scales": [2, 3])") == "it has a scale for each head");
  CHECK(why(one_scale, float8 + R"(, "numbers": ["inf"])") == "it has values that are not normal numbers");
  CHECK(why(one_scale, float8 + R"(, "scales": [0])").ends_with("scales: must lie from 2^-14 to 2^14"));
  CHECK(why(one_scale, float8 + R"(, "scales": [1, 1, 1])").ends_with("must hold one, or one a head"));
  CHECK(why("{}", R"("heads": 2, "rope_size": 1)").ends_with("heads: must be 1 with a \"rope_size\""));
}

TEST_CASE("Float8 and MLA writes expand to the same bits in every release") {
  Call call;
  std::vector<uint64_t> digests;
  const auto add = [&](const char* arguments, const std::string& fields) {
    const Subject subject = float8_subject(arguments);
    const std::string base =
        R"({"blocks": 5, "block_size": 4, "head_size": 40, "seed": 7, "requests": [{"tokens": 17}], )";
    call.clear();
    subject.op.expand(subject.parse(base + fields + "}"), subject.contract, call);
    digests.push_back(call.digest());
  };
  for (const std::string float8 : {"float8_e4m3fn", "float8_e5m2"}) {
    for (const char* dtype : {"float32", "float16", "bfloat16"}) {
      add(two_scales,
          R"("heads": 2, "values": "float8_edges", "scales": [0.3, 4], "value_scales": [1, 7], "cache_dtype": ")" +
              float8 + R"(", "dtype": ")" + dtype + '"');
    }
    for (const char* values : {"counting", "noise", "any_bits"})
      add("[]", R"("heads": 2, "dtype": ")" + float8 + R"(", "values": ")" + values + '"');
  }
  add(R"(["mla_cache", "scale"])",
      R"("heads": 1, "rope_size": 3, "cache_dtype": "float8_e5m2", "numbers": [1, 2, 3])");
  add(R"(["latent"])", R"("heads": 1, "rope_size": 3, "values": "noise", "value": {"gap": 2})");
  add(R"(["latent"])",
      R"("heads": 1, "rope_size": 3, "interleaved": true, "cache": {"gap": 1, "head_gap": 2})");
  CHECK(digests == std::vector<uint64_t>{0x7d8c149531ba24a5, 0x034e47f4db790a08, 0xd2c7d53dc04a8186,
                                         0xfe5e2dd7bc6849eb, 0xe30254de96e51712, 0x068892fc2051f676,
                                         0x29f165bc87527193, 0xd61a73c69aa17316, 0x1d4a222938b01fd3,
                                         0xdbe552c8869162a7, 0x35721a4bba919808, 0xcf6f345a57aa4517,
                                         0x10a9b12d0b0bd815, 0xe3081b091acac0c6, 0xf56ed003d22d4ea6});
}

}  // namespace
}  // namespace warpsift::kv::testing
