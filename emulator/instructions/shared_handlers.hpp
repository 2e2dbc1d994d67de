// Handlers that the decoder and several families of instructions need.
#pragma once

#include "emulator/decoder/decoding.hpp"

namespace warpsift::emulator {

/// Copies a register of this type.
Handler copy_handler(ptx::Type type);

/// `predicate ? a : b`, with the predicate last.
Handler select_handler(ptx::Type type);

/// Keeps the low 32 of 64 bits.
Handler truncate_handler();

/// Extends 32 bits to 64.
Handler extend_handler(bool is_signed);

/// Negates a predicate.
Handler not_handler();

/// Combines two predicates by "and", "or" or "xor".
Handler predicate_handler(std::string_view operation);

/// Compares two 32-bit values.
Handler equal_handler();

/// Stops the launch as a trap.
Handler trap_handler();

/// Stops the launch with the op's note.
Handler unsupported_handler();

/// Takes .sync.aligned, and emits an op at which all lanes of the warp meet.
void converge(Decoding& decoding);

/// Emits the computation of an operand's generic address, and returns its row.
Slot address_value(Decoding& decoding, const Address& address);

/// Emits a read of a register such as %tid.x, and returns its row.
Slot special_register(Decoding& decoding, std::string_view name, ptx::Type type);

/// Emits the extraction of element `index` from a value that packs several of `bits` bits each.
Slot unpack(Decoding& decoding, Slot packed, ptx::Type whole, uint32_t bits, uint32_t index);

/// Emits the packing of two values of `bits` bits each.
Slot pack(Decoding& decoding, Slot low, Slot high, uint32_t bits);

/// Returns `make.operator()<T>()` for the C++ integer T that stands for a 16-, 32- or 64-bit type.
template <class Make>
Handler for_integer(ptx::Type type, Make make) {
  if (!type.is_integer()) return nullptr;
  const bool is_signed = type.is_signed();
  if (type.bits == 16)
    return is_signed ? make.template operator()<int16_t>() : make.template operator()<uint16_t>();
  if (type.bits == 32)
    return is_signed ? make.template operator()<int32_t>() : make.template operator()<uint32_t>();
  if (type.bits == 64)
    return is_signed ? make.template operator()<int64_t>() : make.template operator()<uint64_t>();
  return nullptr;
}

/// Like for_integer, for operations on which neither the sign nor a width under 32 bits has any effect.
template <class Make>
Handler for_word(ptx::Type type, Make make) {
  return type.bits == 64 ? make.template operator()<uint64_t>() : make.template operator()<uint32_t>();
}

}  // namespace warpsift::emulator
