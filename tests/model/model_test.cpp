#include <cmath>
#include <cstring>

#include "generators/noise.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/verdict.hpp"
#include "tests/catch.hpp"

using namespace warpsift;

namespace {

template <class T>
T through_text(const T& value) {
  return parse_as<T>(parse_json(readable_text(json_of(value)), "text"), "text");
}

std::string complaint_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no complaint";
}

}  // namespace

TEST_CASE("Every float survives JSON bit for bit") {
  std::vector<float> values{0.0F, -0.0F, INFINITY, -INFINITY, 1e-45F, 3.4028235e38F, 0.1F, 7.038531e-26F};
  for (uint32_t i = 0; i < 5000; ++i) {
    if (const auto value = std::bit_cast<float>(noise32(1, i)); !std::isnan(value)) values.push_back(value);
  }
  const std::vector<float> back = through_text(values);
  CHECK(std::memcmp(values.data(), back.data(), values.size() * sizeof(float)) == 0);
  CHECK(std::isnan(through_text(NAN)));
  CHECK(compact_text(json_of(std::vector<float>{0.1F, 2, -0.0F})) == R"([0.1,2,"-0"])");
}

TEST_CASE("A seed that a double would round is written as a string") {
  CHECK(compact_text(json_of(std::vector<uint64_t>{7, UINT64_MAX})) == R"([7,"18446744073709551615"])");
  CHECK(through_text(UINT64_MAX) == UINT64_MAX);
}

TEST_CASE("An error names the file, the field and the cause") {
  const auto complaint = [](const std::string& text) {
    return complaint_of(
        [&] { parse_as<std::map<std::string, Limit>>(parse_json(text, "a.json"), "a.json"); });
  };
  CHECK(complaint(R"({"rows": {"values": [1, 2.5]}})") ==
        "a.json: rows.values[1]: must be a whole number of at most 64 bits, not 2.5");
  CHECK(complaint(R"({"rows": {"mim": 1}})") == R"(a.json: rows.mim: unknown key; did you mean "min"?)");
  CHECK(complaint(R"({"rows": []})") == "a.json: rows: must be an object, not a list");
  CHECK(complaint(R"({"rows": {"min": 1, "min": 2}})") ==
        R"(a.json: the key "min" appears twice in one object)");
  CHECK(complaint(std::string(100000, '[')) == "a.json: nested more than 32 deep");
  CHECK(complaint("{\n,").starts_with("a.json: not JSON: parse error at line 2"));
}

TEST_CASE("Narrow floats round to nearest with ties to even") {
  CHECK(rounded_to(DType::bfloat16, 1 + 0x1p-8F) == 1);
  CHECK(rounded_to(DType::bfloat16, 1 + 0x3p-8F) == 1 + 0x1p-6F);
  CHECK(rounded_to(DType::float16, 1 + 0x1p-11F) == 1);
  CHECK(rounded_to(DType::float16, 65520) == INFINITY);
  CHECK(std::isnan(rounded_to(DType::bfloat16, std::bit_cast<float>(0x7F800001U))));
}

TEST_CASE("The noise under saved cases never changes") {
  // The first output of the published SplitMix64 for seed 0.
  CHECK(noise64(0, 0) == 0xE220A8397B1DCDAFULL);
  CHECK(noise32(noise64(0, 0), 5) == 0xBBA19EFEU);
}

TEST_CASE("Drawn sizes obey the contract and a size that recompiles takes few values") {
  Contract contract;
  contract.limits["hidden"] = {.min = 24, .max = 1000, .multiple_of = 16};
  contract.limits["head"] = {.values = {64, 128}};
  contract.recompiles_on = {"vocab"};
  const std::array<int64_t, 3> real{32000, 50257, 151936};
  SeededChoices choices(1);
  std::set<int64_t> hidden;
  std::set<int64_t> vocab;
  for (int i = 0; i < 2000; ++i) {
    const int64_t high = choices.spread(1, 1 << 20);
    hidden.insert(draw_size(choices, contract, "hidden", 1, high));
    vocab.insert(draw_size(choices, contract, "vocab", 1, high, real));
    REQUIRE(contract.limit("head").allows(draw_size(choices, contract, "head", 1, high)));
  }
  CHECK(std::ranges::all_of(hidden, [&](int64_t size) { return contract.limit("hidden").allows(size); }));
  CHECK(hidden.size() > 40);
  CHECK(vocab.size() <= 8);
  CHECK(*vocab.rbegin() == 151936);
}

TEST_CASE("Shrinking finds the least number and the items that matter") {
  Shrinking<int64_t> number(100000, [](int64_t value) { return value >= 1234; });
  CHECK(number.lower(100000, 0, [](int64_t& value, int64_t lower) { value = lower; }) == 1234);

  Shrinking<std::string> text("the quick brown fox", [](const std::string& value) {
    return contains(value, 'q') && contains(value, 'w');
  });
  text.drop(19, [](std::string& value, int64_t first, int64_t count) { value.erase(first, count); });
  CHECK(text.best() == "qw");
}
