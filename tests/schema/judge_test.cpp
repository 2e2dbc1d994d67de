// The tolerances that the judge derives from a reference.
#include <cmath>

#include "tests/catch.hpp"
#include "tests/schema/support.hpp"

namespace warpsift::test {
namespace {

using define::Floats;
using define::Reference;
using define::Size;

define::Op sum_op() {
  const auto reference = [](Reference& call) {
    define::Sum sum;
    for (int64_t i = 0; i < call.integer("n"); ++i) sum += call.reals("x")(i);
    call.reals("out")(0) = sum.total();
  };
  return define::Op("test.sum", reference)
      .size(Size("n").min("1"))
      .input("x", Floats({"n"}))
      .output("out", Floats({"1"}));
}

/// Adds up in this dtype, from either end.
Kernel summing(DType accumulator, bool backwards = false) {
  return [=](const Call& call) {
    const Tensor x = call.before("x");
    float sum = 0;
    for (int64_t i = 0; i < x.size(0); ++i)
      sum = rounded_to(accumulator, sum + static_cast<float>(x.number({backwards ? x.size(0) - 1 - i : i})));
    call.after("out").set_number({0}, sum);
  };
}

Kernel answering(double value) {
  return [=](const Call& call) { call.after("out").set_number({0}, value); };
}

int failures(const Defined& defined, const Kernel& kernel) {
  int count = 0;
  for (uint64_t seed = 0; seed < 300; ++seed)
    count += defined.run(defined.draw(seed, 4096), kernel).failure ? 1 : 0;
  return count;
}

TEST_CASE("A sum may be added up in any order, but not in a narrower dtype") {
  const Defined sum(sum_op());
  CHECK(failures(sum, summing(DType::float32)) == 0);
  CHECK(failures(sum, summing(DType::float32, true)) == 0);
  CHECK(failures(sum, summing(DType::bfloat16)) > 150);
}

TEST_CASE("A tolerance follows the terms and not the result") {
  const Defined sum(sum_op());
  const auto outcome = [&](const std::string& values, double answer) {
    const std::string recipe = R"({"sizes": {"n": 3}, "arguments": {"x": {"values": )" + values + "}}}";
    return sum.run(Defined::read(recipe), answering(answer)).outcome;
  };
  CHECK(outcome("[1000, 1, -1000]", 1.0001) == Outcome::passed);
  CHECK(outcome("[0.5, 1, -0.5]", 1.0001) == Outcome::failed);
  CHECK(outcome("[1e-9, 1e-9, 1e-9]", 0) == Outcome::failed);
  CHECK(outcome("[1e9, 1, -1e9]", 0) == Outcome::undecided);
  CHECK(outcome("[1e9, 1, -1e9]", 1) == Outcome::passed);
  CHECK(outcome("[1, 1, 1]", NAN) == Outcome::failed);
}

TEST_CASE("A quantised value may go either way only at a rounding edge") {
  const auto halve = [](Reference& call) { call.reals("out")(0) = call.reals("x")(0) / 2; };
  const Defined quantize(
      define::Op("test.halve", halve).input("x", Floats({"1"})).output("out", define::Quantized({"1"})));
  const auto passes = [&](const std::string& x, double answer) {
    return !quantize.run(Defined::read(R"({"arguments": {"x": {"values": [)" + x + "]}}}"), answering(answer))
                .failure;
  };
  CHECK(passes("2.125", 1));
  CHECK(passes("2.125", 1.125));
  CHECK(!passes("2.125", 1.25));
  CHECK(passes("2.124", 1));
  CHECK(!passes("2.124", 1.125));
}

TEST_CASE("An intermediate result may be rounded to the case's dtype unless the contract promises float32") {
  const auto reference = [](Reference& call) {
    const define::Real x = call.reals("x")(0);
    call.reals("out")(0) = x * x - 1;
  };
  const auto op = define::Op("test.square", reference).input("x", Floats({"1"})).output("out", Floats({"1"}));
  const schema::Recipe recipe =
      Defined::read(R"({"dtype": "bfloat16", "arguments": {"x": {"values": [1.0625]}}})");
  // The square is 1.12890625, which bfloat16 rounds to 1.125.
  CHECK(!Defined(op).run(recipe, answering(0.125)).failure);
  CHECK(Defined(op, R"("working_dtype": "float32")").run(recipe, answering(0.125)).failure);
  CHECK(!Defined(op, R"("working_dtype": "float32")").run(recipe, answering(0.12890625)).failure);
}

TEST_CASE("An exact tensor keeps the sign of a zero, in a far layout too") {
  const Defined keep(
      define::Op("test.keep", [](Reference&) {}).size(Size("n")).in_place("x", Floats({"n", "1"}).exact()));
  const std::string start = R"({"sizes": {"n": 2}, "arguments": {"x": {"values": [1, "-0"]}})";
  for (const char* const end : {"}", R"(, "far": 65536, "far_argument": "x"})"}) {
    const schema::Recipe recipe = Defined::read(start + end);
    CHECK(!keep.run(recipe, [](const Call&) {}).failure);
    CHECK(keep.run(recipe, [](const Call& call) { call.after("x").set_number({1, 0}, 0); }).failure);
  }
}

TEST_CASE("A reference that reads out of range is a mistake and no failure") {
  const auto overread = [](Reference& call) { call.reals("out")(0) = call.reals("x")(1); };
  const Defined wrong(
      define::Op("test.overread", overread).input("x", Floats({"1"})).output("out", Floats({"1"})));
  CHECK_THROWS_WITH(wrong.run({}, answering(0)), "it used x with an index out of range");
}

}  // namespace
}  // namespace warpsift::test
