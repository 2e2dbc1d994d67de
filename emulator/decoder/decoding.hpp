#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "emulator/machine/fault.hpp"
#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

class Code;
class Names;

/// Where a memory instruction points: the row `base` plus `offset`.
struct Address {
  ptx::Space space = ptx::Space::generic;
  Slot base = zero_slot;
  bool wide = true;
  int64_t offset = 0;
};

/// Turns one PTX instruction into ops. A decoder "takes" each modifier that it handles. Anything that it does
/// not understand, including a modifier that was never taken, throws an `unsupported` Fault.
class Decoding {
 public:
  using Slots = std::initializer_list<Slot>;

  /// Every op that is emitted starts as a copy of `prototype`, which carries the guard and the source line.
  Decoding(const ptx::Instruction& instruction, const Op& prototype, Code& code, Names& names);

  std::string_view opcode() const { return instruction_.opcode; }
  uint32_t used_bytes() const { return instruction_.used_bytes; }
  const Program& program() const;

  /// Consumes the modifier, and returns whether the instruction has it.
  bool take(std::string_view modifier);

  /// Takes the first of these that the instruction has, and returns it; empty if it has none.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);

  /// Takes every modifier that starts with `prefix`.
  void take_all_starting(std::string_view prefix);

  /// Takes the next type.
  ptx::Type take_type();

  /// Takes the next state space; generic if none is named.
  ptx::Space take_space();

  size_t operand_count() const { return instruction_.operands.size(); }
  const ptx::Operand& operand(size_t index) const;

  /// Whether the operand is a predicate register.
  bool is_predicate(size_t index) const;

  /// The parts of a vector operand, which must have `count`; a scalar is its own only part.
  std::span<const ptx::Operand> elements(size_t index, size_t count) const;

  /// Returns a row that holds the operand's value as `type`.
  Slot source(const ptx::Operand& operand, ptx::Type type);
  Slot source(size_t index, ptx::Type type) { return source(operand(index), type); }

  /// Returns the row to which a handler must write a value of `type` for it to reach the operand.
  Slot result(const ptx::Operand& operand, ptx::Type type);
  Slot result(size_t index, ptx::Type type) { return result(operand(index), type); }

  /// Decodes an operand in brackets.
  Address address(size_t index, ptx::Space space);

  Slot temporary(ptx::Type type);
  Slot constant(uint64_t bits, ptx::Type type = ptx::b32);

  /// The row that holds the carry flag as 0 or 1.
  Slot carry();

  /// Emits an op with side effects. The reference lasts until the next op is emitted.
  Op& emit(Handler handler, std::span<const Slot> results, std::span<const Slot> sources);
  Op& emit(Handler handler, Slots results, Slots sources) {
    return emit(handler, std::span<const Slot>(results), std::span<const Slot>(sources));
  }

  /// Emits an op without side effects.
  Op& compute(Handler handler, Slot result, Slots sources);

  /// Like `compute`, into a new temporary, which it returns.
  Slot computed(Handler handler, ptx::Type type, Slots sources);

  /// Emits `operand 0 = handler(operand 1, ...)`, for operands of these types.
  Op& apply(Handler handler, ptx::Type result, std::initializer_list<ptx::Type> sources);

  /// Copies a computed value to operand 0.
  void assign(Slot value, ptx::Type type);

  /// The op that was emitted last.
  Op& last_op();

  /// Emits the widening of narrow results, and checks that every modifier was taken.
  void finish();

 private:
  struct Widening {
    Slot to, from;
    bool is_signed;
  };

  bool is_taken(size_t index) const { return (taken_ >> index & 1) != 0; }

  const ptx::Instruction& instruction_;
  Op prototype_;
  Code& code_;
  Names& names_;
  uint64_t taken_ = 0;
  std::vector<Widening> widenings_;
};

/// The name under which each function keeps its carry flag. No PTX name can look like it.
inline constexpr std::string_view carry_name = "<carry>";

/// Gives a memory op the space and offset of an address. The base must already be among its slots.
inline void set_address(Op& op, const Address& address) {
  op.space = address.space;
  op.wide = address.wide;
  op.immediate = address.offset;
}

}  // namespace warpsift::emulator
