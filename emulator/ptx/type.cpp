#include "emulator/ptx/type.hpp"

#include <utility>

namespace warpsift::ptx {

std::optional<Type> type_named(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b32", b32},
      {"f32", f32},
      {"b64", b64},
      {"pred", pred},
      {"u32", {Type::unsigned_integer, 32}},
      {"s32", {Type::signed_integer, 32}},
      {"u64", {Type::unsigned_integer, 64}},
      {"s64", {Type::signed_integer, 64}},
      {"f64", f64},
      {"b16", b16},
      {"u16", {Type::unsigned_integer, 16}},
      {"s16", {Type::signed_integer, 16}},
      {"b8", {Type::untyped, 8}},
      {"u8", {Type::unsigned_integer, 8}},
      {"s8", {Type::signed_integer, 8}},
      {"b128", {Type::untyped, 128}},
      {"f16", {Type::half, 16}},
      {"f16x2", {Type::half, 32, true}},
      {"bf16", {Type::bfloat, 16}},
      {"bf16x2", {Type::bfloat, 32, true}},
      {"tf32", {Type::tf32, 32}},
      {"s16x2", {Type::signed_integer, 32, true}},
      {"u16x2", {Type::unsigned_integer, 32, true}},
      {"e4m3", {Type::e4m3, 8}},
      {"e5m2", {Type::e5m2, 8}},
      {"e4m3x2", {Type::e4m3, 16, true}},
      {"e5m2x2", {Type::e5m2, 16, true}},
  };
  for (const auto& [spelling, type] : types) {
    if (spelling == name) return type;
  }
  return std::nullopt;
}

}  // namespace warpsift::ptx
