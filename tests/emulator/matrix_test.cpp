// The matrix instructions, against the layouts in the PTX manual. All values are small integers, so every
// type holds them and every sum is exact.
#include <bit>
#include <cmath>
#include <string>

#include "tests/catch.hpp"
#include "tests/emulator/support.hpp"

namespace warpsift::emulator::testing {
namespace {

constexpr int registers_per_lane = 12;

/// Runs `body` in one warp, whose lanes hold their 12 words of `words` in r0 to r11 before and after it.
std::vector<uint32_t> run_on_registers(const std::string& body, const std::vector<uint32_t>& words) {
  const std::string vectors[] = {"[at], {r0, r1, r2, r3}", "[at+16], {r4, r5, r6, r7}",
                                 "[at+32], {r8, r9, r10, r11}"};
  std::string loads;
  std::string stores;
  for (const std::string& pair : vectors) {
    const size_t comma = pair.find(',');
    loads += "ld.v4.b32" + pair.substr(comma + 1) + ", " + pair.substr(0, comma) + ";\n";
    stores += "st.v4.b32 " + pair + ";\n";
  }
  const PtxKernel kernel(R"(.reg .b32 r<12>, lane, row; .reg .b64 at; .shared .align 16 .b8 tile[512];
      mov.u32 lane, %laneid; ld.param.u64 at, [data]; mad.wide.u32 at, lane, 48, at;
      mov.u32 row, tile; mad.lo.u32 row, lane, 16, row;)" +
                         loads + body + ";\n" + stores);
  const Buffer<uint32_t> buffer(words);
  succeed(try_launch(kernel.handle, {1, 32}, buffer.data));
  return buffer.read();
}

uint32_t small_float_bits(int value, int exponent_bits, int mantissa_bits) {
  if (value == 0) return 0;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(std::abs(value)));
  const uint32_t exponent = (bits >> 23) - 128 + (1U << (exponent_bits - 1));
  const uint32_t sign = value < 0 ? 1U << (exponent_bits + mantissa_bits) : 0;
  return sign | exponent << mantissa_bits | (bits & 0x7fffff) >> (23 - mantissa_bits);
}

uint32_t encoded(const std::string& type, int value) {
  if (type == "f16") return small_float_bits(value, 5, 10);
  if (type == "bf16") return small_float_bits(value, 8, 7);
  if (type == "e4m3") return small_float_bits(value, 4, 3);
  if (type == "e5m2") return small_float_bits(value, 5, 2);
  if (type == "s8" || type == "u8") return static_cast<uint8_t>(value);
  return type == "s32" ? static_cast<uint32_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
}

std::string register_list(int first, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += (i == 0 ? "{r" : ", r") + std::to_string(first + i);
  return list + "}";
}

TEST_CASE("mma multiplies tiles of each type", "[emulator][hardware]") {
  struct Form {
    int rows, depth, bits;
    std::string a, b, sum;
  };
  const Form forms[] = {
      {16, 8, 16, "f16", "f16", "f32"},    {16, 16, 16, "f16", "f16", "f32"},
      {16, 16, 16, "f16", "f16", "f16"},   {16, 8, 16, "bf16", "bf16", "f32"},
      {16, 16, 16, "bf16", "bf16", "f32"}, {16, 4, 32, "tf32", "tf32", "f32"},
      {16, 8, 32, "tf32", "tf32", "f32"},  {8, 16, 8, "s8", "s8", "s32"},
      {16, 16, 8, "u8", "s8", "s32"},      {16, 32, 8, "s8", "s8", "s32"},
      {16, 32, 8, "e4m3", "e5m2", "f32"},  {16, 32, 8, "e5m2", "e4m3", "f32"},
  };
  for (const Form& form : forms) {
    const auto a = [&](int row, int k) {
      return (3 * row + 5 * k + row * k) % 7 + (form.a == "u8" ? 200 : -3);
    };
    const auto b = [](int k, int column) { return (2 * k + 3 * column + k * k) % 9 - 4; };
    const int parts = 32 / form.bits;
    const int sum_parts = form.sum == "f16" ? 2 : 1;
    const int a_count = form.rows * form.depth / parts / 32;
    const int b_count = form.depth * 8 / parts / 32;
    const int sum_count = form.rows * 8 / sum_parts / 32;

    std::vector<uint32_t> words(32 * registers_per_lane);
    std::vector<uint32_t> expected(words.size());
    for (int lane = 0; lane < 32; ++lane) {
      uint32_t* const own = &words[lane * registers_per_lane];
      const auto k_of = [&](int half, int part) { return (lane % 4 + 4 * half) * parts + part; };
      for (int part = 0; part < parts; ++part) {
        for (int i = 0; i < a_count; ++i)
          own[i] |= encoded(form.a, a(lane / 4 + i % 2 * 8, k_of(i / 2, part))) << part * form.bits;
        for (int i = 0; i < b_count; ++i)
          own[4 + i] |= encoded(form.b, b(k_of(i, part), lane / 4)) << part * form.bits;
      }
      std::copy_n(own, 8, &expected[lane * registers_per_lane]);
      for (int i = 0; i < sum_count * sum_parts; ++i) {
        const int row = lane / 4 + i / 2 * 8;
        const int column = lane % 4 * 2 + i % 2;
        int sum = 1000 + row - 2 * column;
        own[8 + i / sum_parts] |= encoded(form.sum, sum) << i % sum_parts * 16;
        for (int k = 0; k < form.depth; ++k) sum += a(row, k) * b(k, column);
        expected[lane * registers_per_lane + 8 + i / sum_parts] |= encoded(form.sum, sum)
                                                                   << i % sum_parts * 16;
      }
    }
    const std::string sums = register_list(8, sum_count);
    const std::string instruction = "mma.sync.aligned.m" + std::to_string(form.rows) + "n8k" +
                                    std::to_string(form.depth) + ".row.col." + form.sum + "." + form.a + "." +
                                    form.b + "." + form.sum + " " + sums + ", " + register_list(0, a_count) +
                                    ", " + register_list(4, b_count) + ", " + sums;
    CAPTURE(instruction);
    CHECK(run_on_registers(instruction, words) == expected);
  }
}

TEST_CASE("ldmatrix, stmatrix and movmatrix move 8 x 8 tiles, straight or transposed",
          "[emulator][hardware]") {
  const int tiles = GENERATE(1, 2, 4);
  const bool transposes = GENERATE(false, true);
  const std::string form =
      ".sync.aligned.m8n8.x" + std::to_string(tiles) + (transposes ? ".trans" : "") + ".shared.b16 ";
  const auto pair = [&](int tile, int row, int column, bool swapped) {
    const auto element = [&](int c) { return 64U * tile + (swapped ? 8 * c + row : 8 * row + c); };
    return element(column) | element(column + 1) << 16;
  };
  // Words 0 to 3 of a lane are one row of one tile, and words 4 to 7 are its fragments of each tile.
  std::vector<uint32_t> whole(32 * registers_per_lane);
  std::vector<uint32_t> only_rows = whole;
  std::vector<uint32_t> only_fragments = whole;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int at = lane * registers_per_lane + i;
      if (lane < 8 * tiles) whole[at] = only_rows[at] = pair(lane / 8, lane % 8, 2 * i, false);
      if (i < tiles) whole[at + 4] = only_fragments[at + 4] = pair(i, lane / 4, lane % 4 * 2, transposes);
    }
  }
  const std::string write_rows = "st.shared.v4.b32 [row], {r0, r1, r2, r3}; bar.sync 0;";
  const std::string read_rows = "; bar.sync 0; ld.shared.v4.b32 {r0, r1, r2, r3}, [row]";
  const std::string fragments = register_list(4, tiles);
  CHECK(run_on_registers(write_rows + "ldmatrix" + form + fragments + ", [row]", only_rows) == whole);
  CHECK(run_on_registers(write_rows + "stmatrix" + form + "[row], " + fragments + read_rows,
                         only_fragments) == whole);

  const std::vector<uint32_t> moved = run_on_registers("movmatrix.sync.aligned.m8n8.trans.b16 r8, r4", whole);
  for (int lane = 0; lane < 32; ++lane)
    CHECK(moved[lane * registers_per_lane + 8] == pair(0, lane / 4, lane % 4 * 2, !transposes));
}

}  // namespace
}  // namespace warpsift::emulator::testing
