#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace warpsift::ptx {

/// The type of a variable or an operand.
struct Type {
  enum Kind : uint8_t {
    predicate,
    untyped,
    unsigned_integer,
    signed_integer,
    ieee,
    half,
    bfloat,
    tf32,
    e4m3,
    e5m2
  };
  Kind kind = untyped;
  uint8_t bits = 32;    ///< Of the whole operand.
  bool packed = false;  ///< Two values side by side, as in .f16x2.

  bool operator==(const Type&) const = default;
  constexpr uint32_t bytes() const { return (bits + 7U) / 8; }
  constexpr bool is_signed() const { return kind == signed_integer; }
  constexpr bool is_integer() const { return kind >= untyped && kind <= signed_integer; }
  constexpr bool is_16_bit_float() const { return kind == half || kind == bfloat; }
};

inline constexpr Type pred{Type::predicate, 1};
inline constexpr Type b16{Type::untyped, 16};
inline constexpr Type b32{Type::untyped, 32};
inline constexpr Type b64{Type::untyped, 64};
inline constexpr Type f32{Type::ieee, 32};
inline constexpr Type f64{Type::ieee, 64};

/// The type that a modifier such as "u32" names, if it names one.
std::optional<Type> type_named(std::string_view name);

}  // namespace warpsift::ptx
