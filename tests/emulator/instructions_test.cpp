// Each instruction runs on every combination of awkward values, against its definition in the PTX manual.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <utility>

#include "tests/catch.hpp"
#include "tests/emulator/support.hpp"

namespace warpsift::emulator::testing {
namespace {

using i16 = int16_t;
using u16 = uint16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;
using Real = long double;

enum Direction { nearest, to_zero, down, up };

/// A narrow format as the list of its finite magnitudes, in the order of their bits.
struct Format {
  Format(int exponent_bits, int mantissa_bits, bool ieee = true)
      : sign(1U << (exponent_bits + mantissa_bits)) {
    const u32 finite = ieee ? sign - (1U << mantissa_bits) : sign - 1;
    for (u32 bits = 0; bits <= finite; ++bits) {
      const int exponent = static_cast<int>(bits >> mantissa_bits);
      const u32 mantissa = bits % (1U << mantissa_bits) + (exponent > 0 ? 1U << mantissa_bits : 0);
      magnitudes.push_back(
          std::ldexp(Real(mantissa), std::max(exponent, 1) + 1 - (1 << (exponent_bits - 1)) - mantissa_bits));
    }
    top = ieee ? INFINITY : NAN;
  }

  Real value(u32 bits) const {
    const size_t index = bits % sign;
    const Real magnitude = index + 1 < magnitudes.size() ? magnitudes[index]
                           : index < magnitudes.size()   ? top
                                                         : NAN;
    return (bits & sign) != 0 ? -magnitude : magnitude;
  }

  u16 round(Real x, Direction direction = nearest, bool saturate = false) const {
    if (std::isnan(x)) return sign - 1;
    const size_t last = magnitudes.size() - 1;
    const size_t below =
        std::min<size_t>(std::ranges::upper_bound(magnitudes, std::abs(x)) - magnitudes.begin(), last) - 1;
    const Real middle = (magnitudes[below] + magnitudes[below + 1]) / 2;
    bool away = direction == (std::signbit(x) ? down : up) && std::abs(x) > magnitudes[below];
    if (direction == nearest) away = std::abs(x) > middle || (std::abs(x) == middle && below % 2 == 1);
    const size_t index = std::min(below + (away || std::isinf(x)), saturate ? last - 1 : last);
    return index | (std::signbit(x) ? sign : 0);
  }

  u32 sign;
  Real top;
  std::vector<Real> magnitudes;  ///< The last is where the next would be.
};

const Format& half() {
  static const Format format(5, 10);
  return format;
}

const Format& bfloat() {
  static const Format format(8, 7);
  return format;
}

/// Rounds a value that a long double holds exactly, or nearly.
float round_float(Real x, Direction direction) {
  const auto near = static_cast<float>(x);
  if (direction == to_zero) direction = x < 0 ? up : down;
  if (direction == down && near > x) return std::nextafter(near, -INFINITY);
  return direction == up && near < x ? std::nextafter(near, INFINITY) : near;
}

float ftz(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? x * 0 : x; }

// Operand types that stand for other sets of values than plain integers and floats do.
enum Count : u32 {};
enum Bits16 : u16 {};
enum AnyBits16 : u16 {};
struct Modest {
  operator float() const { return value; }
  float value;
};

template <class T>
u64 bits_of(T value) {
  u64 bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
std::vector<u64> samples() {
  std::vector<u64> all;
  if constexpr (std::is_same_v<T, Count>) {
    all = {0, 1, 5, 15, 16, 31, 32, 33, 63, 64, 200};
  } else if constexpr (std::is_same_v<T, Bits16>) {
    all = {0,      0x8000, 1,      0x83ff, 0x0400, 0x3c00, 0x3c01, 0xbe03,
           0x3f80, 0x3fc1, 0x2a01, 0x4248, 0x7bff, 0x7c00, 0xff80, 0x7fff};
  } else if constexpr (std::is_same_v<T, AnyBits16>) {
    for (u64 bits = 0; bits < 1 << 16; bits += 3) all.push_back(bits);
  } else if constexpr (std::is_same_v<T, Modest>) {
    for (const float x : {1.0F, 0.1F, -0.3F, 3.0F, 1.0000001F, -7.7F, 1000.1F, 1e-3F})
      all.push_back(bits_of(x));
  } else if constexpr (std::is_floating_point_v<T>) {
    for (const double x : {0.0,         1.0,
                           0.5,         1.5,
                           2.5,         0.1,
                           1 + 0x1p-11, 1 + 0x3p-11,
                           1 + 0x1p-8,  1 + 0x1p-8 + 0x1p-40,
                           0x1p-25,     0x3p-25,
                           0x3p-10,     1e-40,
                           0x1p-126,    449.0,
                           65519.0,     65520.0,
                           3e9,         1e19,
                           3.4e38,      double{INFINITY}}) {
      all.insert(all.end(), {bits_of(static_cast<T>(x)), bits_of(static_cast<T>(-x))});
    }
    all.push_back(bits_of(T{NAN}));
  } else {
    using Limits = std::numeric_limits<T>;
    for (const T x : {T(0), T(1), T(-1), T(7), T(-300), T(0x80), T(0x9e3779b97f4a7c15), T(0x12345678c0ffee01),
                      Limits::max(), T(Limits::max() / 2 + 1), Limits::min()}) {
      all.push_back(bits_of(x));
    }
  }
  return all;
}

/// One thread's operands and result.
struct Record {
  u64 in[3];
  u64 out;
};

/// Runs `code` on the operands a, b and c in registers of 16, 32 and 64 bits. It writes r16, r32, r64 or p.
std::vector<Record> run(const std::string& code, const std::vector<std::vector<u64>>& operands) {
  std::vector<Record> records(1);
  for (size_t i = 0; i < operands.size(); ++i) {
    std::vector<Record> longer;
    for (Record record : records) {
      for (const u64 value : operands[i]) {
        record.in[i] = value;
        longer.push_back(record);
      }
    }
    records = longer;
  }
  const size_t count = records.size();
  records.resize((count + 127) / 128 * 128, records[0]);

  const PtxKernel kernel(R"(
      .reg .b64 at, a64, b64, c64, r64, t64; .reg .b32 a32, b32, c32, r32, t32; .reg .b16 a16, b16, c16, r16;
      .reg .pred p, q;
      ld.param.u64 at, [data];
      mov.u32 a32, %ctaid.x; mov.u32 b32, %tid.x; mad.lo.u32 t32, a32, 128, b32; mad.wide.u32 at, t32, 32, at;
      ld.v2.u64 {a64, b64}, [at]; ld.u64 c64, [at+16];
      ld.u32 a32, [at]; ld.u32 b32, [at+8]; ld.u32 c32, [at+16];
      ld.u16 a16, [at]; ld.u16 b16, [at+8]; ld.u16 c16, [at+16];
      mov.b64 r64, 0; mov.b32 r32, 0; mov.b16 r16, 0; setp.ne.u32 p, 0, 0;
      )" + code + R"(;
      cvt.u64.u32 t64, r32; or.b64 r64, r64, t64; cvt.u64.u16 t64, r16; or.b64 r64, r64, t64; @p or.b64 r64, r64, 1;
      st.u64 [at+24], r64;)");
  const Buffer<Record> buffer(records);
  succeed(try_launch(kernel.handle, {static_cast<unsigned>(records.size() / 128), 128}, buffer.data));
  records = buffer.read();
  records.resize(count);
  return records;
}

template <class T>
T from_bits(u64 bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class Result, class... Operands, size_t... index>
Result evaluate(Result (*definition)(Operands...), const Record& record, std::index_sequence<index...>) {
  return definition(from_bits<Operands>(record.in[index])...);
}

void compare(const std::string& code, const std::vector<std::vector<u64>>& operands,
             const std::function<bool(const Record&, u64&)>& agrees) {
  INFO(code);
  for (const Record& record : run(code, operands)) {
    u64 expected = 0;
    if (agrees(record, expected)) continue;
    FAIL_CHECK(std::hex << "of " << record.in[0] << ", " << record.in[1] << ", " << record.in[2] << " gave "
                        << record.out << ", not " << expected);
    return;
  }
  SUCCEED();
}

template <class Result, class... Operands>
void check_function(const std::string& code, Result (*definition)(Operands...), double tolerance) {
  compare(code, {samples<Operands>()...}, [=](const Record& record, u64& expected_bits) {
    const Result expected = evaluate(definition, record, std::index_sequence_for<Operands...>{});
    expected_bits = bits_of(expected);
    if constexpr (std::is_floating_point_v<Result>) {
      const auto actual = from_bits<Result>(record.out);
      if (std::isnan(expected) ? std::isnan(actual)
                               : std::abs(actual - expected) < tolerance * std::abs(expected))
        return true;
    }
    return record.out == expected_bits;
  });
}

/// The lambda's parameter types choose the operands. Floats must have the same bits, unless both are NaN or a
/// relative tolerance is given.
template <class Lambda>
void check(const std::string& code, Lambda definition, double tolerance = 0) {
  check_function(code, +definition, tolerance);
}

TEST_CASE("Integer arithmetic wraps, widens and saturates as PTX defines", "[emulator][hardware]") {
  check("add.s16 r16, a16, b16", [](i16 a, i16 b) -> i16 { return a + b; });
  check("sub.u64 r64, a64, b64", [](u64 a, u64 b) { return a - b; });
  check("add.sat.s32 r32, a32, b32",
        [](i32 a, i32 b) -> i32 { return std::clamp<i64>(i64{a} + b, INT32_MIN, INT32_MAX); });
  check("mul.hi.s32 r32, a32, b32", [](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; });
  check("mul.hi.u64 r64, a64, b64", [](u64 a, u64 b) -> u64 { return __uint128_t{a} * b >> 64; });
  check("mul.wide.s16 r32, a16, b16", [](i16 a, i16 b) { return a * b; });
  check("mad.wide.s32 r64, a32, b32, c64", [](i32 a, i32 b, i64 c) { return i64{a} * b + c; });
  check("mad.lo.s64 r64, a64, b64, c64", [](i64 a, i64 b, i64 c) { return a * b + c; });
  check("mul24.lo.u32 r32, a32, b32", [](u32 a, u32 b) { return (a & 0xffffff) * (b & 0xffffff); });
  check("or.b32 b32, b32, 2; shr.s32 a32, a32, 1; div.s32 r32, a32, b32",
        [](i32 a, i32 b) { return (a >> 1) / (b | 2); });
  check("or.b64 b64, b64, 2; rem.u64 r64, a64, b64", [](u64 a, u64 b) { return a % (b | 2); });
  check("or.b16 b16, b16, 2; rem.s16 r16, a16, b16", [](i16 a, i16 b) -> i16 { return a % (b | 2); });
  check("min.s16 r16, a16, b16", [](i16 a, i16 b) { return std::min(a, b); });
  check("max.u64 r64, a64, b64", [](u64 a, u64 b) { return std::max(a, b); });
  check("abs.s32 r32, a32", [](i32 a) { return a < 0 ? -a : a; });
  check("neg.s64 r64, a64", [](i64 a) { return -a; });
  check("sad.s32 r32, a32, b32, c32", [](i32 a, i32 b, i32 c) -> i32 { return std::abs(i64{a} - b) + c; });
  check("add.cc.u64 t64, a64, b64; addc.u64 r64, c64, 0",
        [](u64 a, u64 b, u64 c) { return c + (a + b < a); });
  check("sub.cc.u32 t32, a32, b32; subc.u32 r32, c32, 0", [](u32 a, u32 b, u32 c) { return c - (a < b); });
  check("mad.lo.cc.u32 t32, a32, b32, c32; madc.hi.u32 r32, a32, b32, 0",
        [](u32 a, u32 b, u32 c) -> u32 { return (u64{a} * b + c) >> 32; });
  check("dp4a.s32.u32 r32, a32, b32, c32", [](u32 a, u32 b, i32 c) {
    for (int i = 0; i < 32; i += 8) c += static_cast<int8_t>(a >> i) * static_cast<uint8_t>(b >> i);
    return c;
  });
}

TEST_CASE("Shifts clamp their counts, and bit fields their ends", "[emulator][hardware]") {
  check("shl.b16 r16, a16, b32", [](u16 a, Count n) -> u16 { return n < 16 ? a << n : 0; });
  check("shl.b64 r64, a64, b32", [](u64 a, Count n) { return n < 64 ? a << n : 0; });
  check("shr.u32 r32, a32, b32", [](u32 a, Count n) { return n < 32 ? a >> n : 0; });
  check("shr.s16 r16, a16, b32", [](i16 a, Count n) -> i16 { return n < 16 ? a >> n : -(a < 0); });
  check("shr.s64 r64, a64, b32", [](i64 a, Count n) -> i64 { return n < 64 ? a >> n : -(a < 0); });
  check("shf.l.wrap.b32 r32, a32, a32, b32",
        [](u32 a, Count n) { return std::rotl(a, static_cast<int>(n)); });
  check("shf.r.clamp.b32 r32, a32, b32, c32",
        [](u32 a, u32 b, Count n) -> u32 { return n < 32 ? (u64{b} << 32 | a) >> n : b; });
  check("lop3.b32 r32, a32, b32, c32, 0x1A", [](u32 a, u32 b, u32 c) { return ((a & b) | c) ^ a; });
  check("not.b16 r16, a16", [](u16 a) -> u16 { return ~a; });
  check("cnot.b32 r32, a32", [](u32 a) { return !a; });
  check("popc.b64 r32, a64", [](u64 a) { return __builtin_popcountll(a); });
  check("clz.b32 r32, a32", [](u32 a) { return a == 0 ? 32 : __builtin_clz(a); });
  check("bfind.s32 r32, a32", [](i32 a) { return 30 - __builtin_clrsb(a); });
  check("bfind.shiftamt.u64 r32, a64", [](u64 a) { return a == 0 ? -1 : __builtin_clzll(a); });
  check("fns.b32 r32, a32, 0, 2", [](u32 a) { return (a & (a - 1)) == 0 ? -1 : __builtin_ctz(a & (a - 1)); });
  check("brev.b32 r32, a32", [](u32 a) {
    u32 result = 0;
    for (int i = 0; i < 32; ++i) result = result << 1 | (a >> i & 1);
    return result;
  });
  check("bfe.s32 r32, a32, b32, c32", [](u32 a, Count position, Count length) {
    u32 result = 0;
    for (u32 i = 0; i < 32 && length > 0; ++i)
      result |= (a >> std::min(position + std::min(i, length - 1), 31U) & 1) << i;
    return result;
  });
  check("bfe.u64 r64, a64, b32, 9",
        [](u64 a, Count position) { return position < 64 ? a >> position & 511 : 0; });
  check("bfi.b32 r32, a32, 0x5a5a5a5a, b32, c32", [](u32 a, Count position, Count length) {
    u32 result = 0x5a5a5a5a;
    for (u32 i = 0; i < length && position + i < 32; ++i)
      result ^= ((result >> (position + i) ^ a >> i) & 1) << (position + i);
    return result;
  });
  check("bmsk.clamp.b32 r32, a32, b32", [](Count position, Count length) {
    u32 result = 0;
    for (u32 i = position; i < std::min(position + length, 32U); ++i) result |= 1U << i;
    return result;
  });
  check("szext.wrap.s32 r32, a32, 40", [](i32 a) -> i32 { return static_cast<int8_t>(a); });
  check("prmt.b32 r32, a32, b32, 0xf503", [](u32 a, i32 b) {
    return a >> 24 | (a & 0xff) << 8 | (b & 0xff00) << 8 | (b < 0 ? 0xff000000 : 0);
  });
  check("mov.b64 r64, {c16, a16, b16, a16}",
        [](u16 a, u16 b, u16 c) { return c | u64{a} << 16 | u64{b} << 32 | u64{a} << 48; });
  check("{ .reg .b16 r32, a; mov.b64 {_, r32, a, _}, a64; mov.b32 t32, {a, r32}; } mov.b32 r32, t32",
        [](u64 a) { return std::rotl(static_cast<u32>(a >> 16), 16); });
}

TEST_CASE("Float arithmetic follows its rounding mode and flushes only when told", "[emulator][hardware]") {
  check("add.f32 r32, a32, b32", [](float a, float b) { return a + b; });
  check("sub.ftz.f32 r32, a32, b32", [](float a, float b) { return ftz(ftz(a) - ftz(b)); });
  check("mul.rz.f32 r32, a32, b32", [](float a, float b) { return round_float(Real{a} * b, to_zero); });
  check("add.rp.f32 r32, a32, b32", [](Modest a, Modest b) { return round_float(Real{a} + b, up); });
  check("fma.rm.f32 r32, a32, b32, c32",
        [](Modest a, Modest b, Modest c) { return round_float(Real{a} * b + c, down); });
  check("fma.rn.f64 r64, a64, b64, 0dBFB999999999999A",
        [](double a, double b) { return std::fma(a, b, -0.1); });
  check("div.rn.f32 r32, a32, b32", [](float a, float b) { return a / b; });
  check("div.rz.f32 r32, a32, b32", [](Modest a, Modest b) { return round_float(Real{a} / b, to_zero); });
  check("sqrt.rn.f64 r64, a64", [](double a) { return std::sqrt(a); });
  check("mul.sat.f32 r32, a32, 0f40000000", [](float a) { return a > 0 ? std::min(2 * a, 1.0F) : 0; });
  check("copysign.f32 r32, a32, b32", [](float a, float b) { return std::copysign(b, a); });
  check("abs.ftz.f32 r32, a32", [](float a) { return std::abs(ftz(a)); });
  check("min.f32 r32, a32, b32",
        [](float a, float b) { return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b); });
  check("max.f64 r64, a64, b64",
        [](double a, double b) { return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b); });
  check("max.NaN.f32 r32, a32, 0f3F800000", [](float a) { return a < 1 ? 1 : a; });
  check("min.xorsign.abs.f32 r32, a32, b32", [](float a, float b) {
    return std::copysign(std::fmin(std::abs(a), std::abs(b)), std::signbit(a) != std::signbit(b) ? -1.0F : 1);
  });
  check("max.NaN.xorsign.abs.f32 r32, a32, 0fBF800000",
        [](float a) { return std::copysign(std::abs(a) < 1 ? 1 : a, -a); });
}

TEST_CASE("Approximate instructions are close, and flush where a GPU does", "[emulator][hardware]") {
  constexpr double tolerance = 1e-5;
  check(
      "ex2.approx.ftz.f32 r32, a32", [](float a) { return ftz(std::pow(2.0F, a)); }, tolerance);
  check(
      "rcp.approx.ftz.f32 r32, a32", [](float a) { return ftz(1 / ftz(a)); }, tolerance);
  check(
      "rsqrt.approx.f32 r32, a32", [](float a) { return 1 / std::sqrt(a); }, tolerance);
  check(
      "mul.f32 a32, a32, 0f42000000; lg2.approx.f32 r32, a32",
      [](Modest a) { return std::log(32 * a) / std::log(2.0F); }, tolerance);
  check(
      "cos.approx.f32 r32, 0f3F000000", [](Modest) { return std::cos(0.5F); }, tolerance);
  check(
      "div.approx.ftz.f32 r32, a32, b32", [](Modest a, Modest b) { return a / b; }, tolerance);
  check("div.approx.f32 r32, a32, 0f7F000000", [](Modest a) { return a * 0; });
  check(
      "div.full.f32 r32, a32, b32", [](Modest a, Modest b) { return a / b; }, 0x1p-22);
  check(
      "div.full.f32 r32, a32, 0f7F000000", [](float a) { return a / 0x1p127F; }, 0x1p-22);
}

TEST_CASE("Approximate instructions are inexact within their bounds, and never fall",
          "[emulator][hardware]") {
  struct Approximation {
    const char* code;
    double (*exact)(double);
    double relative_error, absolute_error;
    bool rises;
  };
  const Approximation approximations[] = {
      {"ex2.approx.f32 r32, a32", [](double x) { return std::exp2(x); }, 0x1p-22, 0, true},
      {"lg2.approx.f32 r32, a32", [](double x) { return std::log2(x); }, 0x1p-22, 0x1p-22, false},
      {"sqrt.approx.f32 r32, a32", [](double x) { return std::sqrt(x); }, 0x1p-23, 0, true},
      {"rsqrt.approx.f32 r32, a32", [](double x) { return 1 / std::sqrt(x); }, 0x1.2p-23, 0, false},
      {"rcp.approx.f32 r32, a32", [](double x) { return 1 / x; }, 0x1p-23, 0, false},
      {"div.full.f32 r32, 0f40400000, a32", [](double x) { return 3 / x; }, 0x1p-22, 0, false},
      {"sin.approx.f32 r32, a32", [](double x) { return std::sin(x); }, 0, 0x1p-20, false},
      {"tanh.approx.f32 r32, a32", [](double x) { return std::tanh(x); }, 0x1p-11, 0, false},
  };
  std::vector<u64> inputs;
  for (u64 bits = bits_of(0.5F); bits < bits_of(3.0F); bits += 4099)
    inputs.insert(inputs.end(), {bits, bits + 1});
  for (const Approximation& each : approximations) {
    int inexact = 0;
    int outside = 0;
    int falls = 0;
    float last = 0;
    for (const Record& record : run(each.code, {inputs})) {
      const double exact = each.exact(from_bits<float>(record.in[0]));
      const auto actual = from_bits<float>(record.out);
      inexact += actual != static_cast<float>(exact);
      outside +=
          std::abs(actual - exact) > std::max(each.relative_error * std::abs(exact), each.absolute_error);
      falls += each.rises && actual < std::exchange(last, actual);
    }
    CAPTURE(each.code);
    CHECK(inexact > 100);
    CHECK(outside == 0);
    CHECK(falls == 0);
  }
  check("ex2.approx.f32 r32, 0fC0400000", [](Modest) { return 0.125F; });
  check("lg2.approx.f32 r32, 0f3F800000", [](Modest) { return 0.0F; });
  check("rsqrt.approx.f32 r32, 0f41800000", [](Modest) { return 0.25F; });
}

TEST_CASE("Packed 16-bit integers are added and compared half by half", "[emulator][hardware]") {
  check("add.u16x2 r32, a32, b32", [](u32 a, u32 b) { return ((a >> 16) + (b >> 16)) << 16 | u16(a + b); });
  check("min.u16x2 r32, a32, b32",
        [](u32 a, u32 b) { return std::min(a >> 16, b >> 16) << 16 | std::min<u16>(a, b); });
  check("max.s16x2.relu r32, a32, b32", [](u32 a, u32 b) -> u32 {
    return std::max<i16>({i16(a >> 16), i16(b >> 16), 0}) << 16 | std::max<i16>({i16(a), i16(b), 0});
  });
}

TEST_CASE("Comparisons treat signs and NaN as PTX defines", "[emulator][hardware]") {
  check("setp.lt.s16 p, a16, b16", [](i16 a, i16 b) { return a < b; });
  check("setp.hs.u32 p, a32, b32", [](u32 a, u32 b) { return a >= b; });
  check("setp.gt.s64 p, a64, b64", [](i64 a, i64 b) { return a > b; });
  check("setp.ne.f32 p, a32, b32", [](float a, float b) { return std::islessgreater(a, b); });
  check("setp.equ.f64 p, a64, b64", [](double a, double b) { return a == b || std::isunordered(a, b); });
  check("setp.gtu.f32 p, a32, b32", [](float a, float b) { return a > b || std::isunordered(a, b); });
  check("setp.ge.ftz.f32 p, a32, b32", [](float a, float b) { return ftz(a) >= ftz(b); });
  check("setp.nan.f32 p, a32, b32", [](float a, float b) { return std::isunordered(a, b); });
  check("setp.eq.u32 q, c32, 0; setp.lt.and.s32 q|p, a32, b32, !q",
        [](i32 a, i32 b, u32 c) { return a >= b && c != 0; });
  check("setp.le.bf16 p, a16, b16",
        [](Bits16 a, Bits16 b) { return bfloat().value(a) <= bfloat().value(b); });
  check("set.lt.f32.s32 r32, a32, b32", [](i32 a, i32 b) { return a < b ? 1.0F : 0.0F; });
  check("mov.b32 a32, {a16, b16}; mov.b32 b32, {b16, a16}; set.gt.f16x2.f16x2 r32, a32, b32", [](Bits16 a,
                                                                                                 Bits16 b) {
    return half().value(a) > half().value(b) ? 0x3c00U : half().value(b) > half().value(a) ? 0x3c000000U : 0;
  });
  check("slct.b32.f32 r32, a32, b32, c32", [](u32 a, u32 b, float c) { return c >= 0 ? a : b; });
  check("testp.subnormal.f32 p, a32", [](float a) { return std::fpclassify(a) == FP_SUBNORMAL; });
}

TEST_CASE("Conversions between integers and floats round and clamp", "[emulator][hardware]") {
  check("cvt.s64.s8 r64, a32", [](i32 a) -> i64 { return static_cast<int8_t>(a); });
  check("cvt.u64.s32 r64, a64", [](i64 a) -> i64 { return static_cast<i32>(a); });
  check("cvt.u8.u64 r32, a64", [](u64 a) -> u32 { return a % 256; });
  check(R"(.pragma "used_bytes_mask 245"; ld.v2.u32 {t32, r32}, [at]; and.b32 t32, t32, 0xff00ff;
         xor.b32 r32, r32, t32)",
        [](u64 a) -> u32 { return a >> 32 ^ (a & 0xff00ff); });
  check("cvt.sat.u16.s32 r16, a32", [](i32 a) -> u16 { return std::clamp(a, 0, 65535); });
  check("ld.s16 r64, [at]", [](i16 a) -> i64 { return a; });
  check("cvt.rn.f32.u64 r32, a64", [](u64 a) { return round_float(a, nearest); });
  check("cvt.rm.f32.s32 r32, a32", [](i32 a) { return round_float(a, down); });
  check("cvt.rn.f64.s16 r64, a16", [](i16 a) -> double { return a; });
  check("cvt.rzi.s32.f32 r32, a32",
        [](float a) -> i32 { return std::isnan(a) ? 0 : std::clamp<Real>(a, INT32_MIN, INT32_MAX); });
  check("cvt.rni.u32.f32 r32, a32",
        [](float a) -> u32 { return std::isnan(a) ? 0 : std::clamp<Real>(std::rint(a), 0, UINT32_MAX); });
  check("cvt.rpi.s64.f64 r64, a64", [](double a) -> i64 {
    return std::isnan(a) ? INT64_MIN : std::clamp<Real>(std::ceil(a), INT64_MIN, INT64_MAX);
  });
  check("cvt.rmi.ftz.f32.f32 r32, a32", [](float a) { return std::floor(ftz(a)); });
  check("cvt.rp.f32.f64 r32, a64", [](double a) { return round_float(a, up); });
  check("cvt.ftz.f64.f32 r64, a32", [](float a) -> double { return ftz(a); });
}

TEST_CASE("Narrow floats convert exactly as a search of all their values does", "[emulator][hardware]") {
  static const Format e4m3(4, 3, false);
  static const Format e5m2(5, 2);
  check("cvt.f32.f16 r32, a16", [](AnyBits16 a) -> float { return half().value(a); });
  check("cvt.f32.bf16 r32, a16", [](AnyBits16 a) -> float { return bfloat().value(a); });
  check("cvt.rn.f16.f32 r16, a32", [](float a) { return half().round(a); });
  check("cvt.rz.f16.f32 r16, a32", [](float a) { return half().round(a, to_zero); });
  check("cvt.rm.f16.f32 r16, a32", [](float a) { return half().round(a, down); });
  check("cvt.rn.bf16.f32 r16, a32", [](float a) { return bfloat().round(a); });
  check("max.f64 a64, a64, 0d0000000000000000; cvt.rn.bf16.f64 r16, a64",
        [](double a) { return bfloat().round(a > 0 ? a : 0); });
  check("cvt.rp.bf16.s32 r16, a32", [](i32 a) { return bfloat().round(a, up); });
  check("cvt.rn.f16x2.f32 r32, a32, b32",
        [](float a, float b) { return half().round(a) << 16 | half().round(b); });
  check("cvt.rn.satfinite.e4m3x2.f32 r16, a32, b32", [](float a, float b) -> u16 {
    return e4m3.round(a, nearest, true) << 8 | e4m3.round(b, nearest, true);
  });
  check("cvt.u32.u16 a32, a16; cvt.rn.satfinite.e5m2x2.f16x2 r16, a32",
        [](AnyBits16 a) { return e5m2.round(half().value(a), nearest, true); });
  check("cvt.rn.f16x2.e4m3x2 r32, a16", [](AnyBits16 a) {
    return half().round(e4m3.value(a >> 8)) << 16 | half().round(e4m3.value(a & 255));
  });
}

TEST_CASE("Half and bfloat16 arithmetic rounds once", "[emulator][hardware]") {
  check("add.f16 r16, a16, b16",
        [](Bits16 a, Bits16 b) { return half().round(half().value(a) + half().value(b)); });
  check("mul.bf16 r16, a16, b16",
        [](Bits16 a, Bits16 b) { return bfloat().round(bfloat().value(a) * bfloat().value(b)); });
  check("fma.rn.f16 r16, a16, b16, c16", [](Bits16 a, Bits16 b, Bits16 c) {
    return half().round(half().value(a) * half().value(b) + half().value(c));
  });
  // 1.5 * (1 + 2^-7) is a tie, which an addend far below a double's last place must break.
  check("mov.b16 a16, 0x3fc0; mov.b16 b16, 0x3f81; mov.b16 c16, 0x8080; fma.rn.bf16 r16, a16, b16, c16",
        [](Count) -> u16 { return 0x3fc1; });
  check("mov.b32 a32, {a16, b16}; mov.b32 b32, {b16, c16}; sub.f16x2 r32, a32, b32",
        [](Bits16 a, Bits16 b, Bits16 c) {
          return half().round(half().value(b) - half().value(c)) << 16 |
                 half().round(half().value(a) - half().value(b));
        });
  check("mov.b16 b16, 0x3f80; max.bf16 r16, a16, b16",
        [](AnyBits16 a) -> u16 { return bfloat().value(a) > 1 ? a : 0x3f80; });
}

TEST_CASE("A jump table and labels in nested scopes lead each lane its own way", "[emulator][hardware]") {
  check(R"(and.b32 t32, a32, 1; table: .branchtargets even, odd; brx.idx t32, table;
           even: { bra done; add.u32 r32, r32, 100; done: add.u32 r32, r32, 2; } bra done;
           odd: add.u32 r32, r32, 3; done: add.u32 r32, r32, 10)",
        [](u32 a) { return 12 + a % 2; });
}

}  // namespace
}  // namespace warpsift::emulator::testing
