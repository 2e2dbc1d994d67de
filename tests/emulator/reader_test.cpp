#include "emulator/ptx/reader.hpp"

#include <random>

#include "tests/catch.hpp"

namespace warpsift::ptx {
namespace {

const std::string header = ".version 9.0\n.target sm_80\n.address_size 64\n";

const std::string example = header + R"(// a comment with a { brace
.global .align 4 .s32 table[2][2] = {{1, -2}, {0x10}};
.extern .shared .align 16 .b8 dynamic[];
.visible .entry copy(.param .u64 .ptr .global .align 1 to, .param .align 8 .b8 options[24]) .maxntid 32, 4, 1
{
  .reg .b32 %r<3>;
  .loc 1 20 3
  .loc 2 7 1, function_name $L__info_string0, inlined_at 1 20 3
  .loc 2 99 1, function_name $L__info_string1, inlined_at 2 7 1
$L__BB0_1: /* } */
  @!%p1 ld.global.L2::128B.v2.f32 {%f1, _}, [%rd1+-8];
  {.reg.b16 low,high; setp.gt.f32 p|q, 0fBF800000, 1.5e-1;}
}
.file 1 "/src/copy.cu"
.section .debug_str { $L__info_string0: .b8 1, 0 }
)";

/// Reads everything, and returns the error if there is one.
std::string error_of(const std::string& text) {
  try {
    const Module module = read_module(text);
    for (const auto& [name, variable] : module.variables) read_initializer(variable);
    for (const auto& [name, function] : module.functions) {
      if (!function.body.text.empty()) read_body(function);
    }
  } catch (const SyntaxError& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("The PTX reader gives declarations, instructions and source lines", "[emulator]") {
  const Module module = read_module(example);
  CHECK(module.architecture == 80);
  CHECK(module.files.at(1) == "/src/copy.cu");
  CHECK(module.variables.at("table").bytes == 16);
  CHECK(read_initializer(module.variables.at("table")).at(1).value == uint64_t(-2));
  CHECK(module.variables.at("dynamic").external);

  const Function& kernel = module.functions.at("copy");
  CHECK(kernel.max_threads == 128);
  CHECK(kernel.parameters.at(0).alignment == 8);
  CHECK(kernel.parameters.at(1).bytes == 24);

  const std::vector<Statement> body = read_body(kernel);
  REQUIRE(body.size() == 10);
  CHECK(std::get<Variable>(body[1]).numbered == 3);
  const auto& load = std::get<Instruction>(body[3]);
  CHECK(load.guard->negated);
  CHECK(load.modifiers == std::vector<std::string_view>{"global", "L2::128B", "v2", "f32"});
  CHECK(load.operands.at(1).value == uint64_t(-8));
  CHECK((load.origin == Origin{{2, 99}, {1, 20}}));
  const auto& compare = std::get<Instruction>(body[7]);
  CHECK(compare.operands.at(0).kind == Operand::Kind::pair);
  CHECK(compare.operands.at(1).value == 0xbf800000);
  CHECK(compare.operands.at(2).value == 0x3fc3333333333333);
}

TEST_CASE("The PTX reader names the line and the cause of an error", "[emulator]") {
  const auto in_body = [](const std::string& text) {
    return error_of(header + ".entry k() {\n" + text + "\n}");
  };
  CHECK(error_of("") == "line 1: expected '.version', but the text ends");
  CHECK(error_of(header + ".entry k() {\n{}") == "line 5: the '{' of line 4 is never closed");
  CHECK(error_of(header + "/* open") == "line 4: a comment is never closed");
  CHECK(error_of(header + ".file 1 \"open\n") == "line 4: a string is never closed");
  CHECK(error_of(header + "\xff") == "line 4: byte 0xff is not PTX");
  CHECK(error_of(header + ".func f() {} .func f() {}") == "line 4: f is defined twice");
  CHECK(error_of(header + ".global .u33 x;") == "line 4: expected a type, found '.u33'");
  CHECK(error_of(header + ".global .align 3 .u8 x;") == "line 4: an alignment must be a power of two");
  CHECK(error_of(header + ".global .u8 x[1] = {1, 2};") == "line 4: too many initial values");
  CHECK(error_of(header + ".global .u8 x[4294967296][4294967296];") ==
        "line 4: expected an integer up to 16, found '4294967296'");
  CHECK(in_body("add.s32 a, b c;") == "line 5: expected ';', found 'c'");
  CHECK(in_body("mov.f32 a, 0f3F80;") ==
        "line 5: expected the bits of a floating-point number, found '0f3F80'");
  CHECK(in_body("mov.b32 a, " + std::string(10'000, '(')) == "line 5: operands are nested too deeply");
}

TEST_CASE("The PTX reader accepts or cleanly rejects any mutation of a module", "[emulator]") {
  std::mt19937 random(1);
  int rejected = 0;
  constexpr int mutants = 5000;
  for (int i = 0; i < mutants; ++i) {
    std::string text = example;
    const size_t at = random() % text.size();
    text.replace(at, random() % 4, text.substr(random() % text.size(), random() % 6));
    if (i % 5 == 0) text.resize(at);
    rejected += !error_of(text).empty();
  }
  CHECK(rejected > mutants / 2);
  CHECK(rejected < mutants);
}

}  // namespace
}  // namespace warpsift::ptx
