#include "emulator/decoder/decoding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulator/decoder/names.hpp"
#include "emulator/instructions/shared_handlers.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Space;
using Kind = ptx::Operand::Kind;

/// A register is a predicate, or has up to 32 bits, or has 64. Throws unless the operand's type fits it.
void check_fits(std::string_view name, ptx::Type declared, ptx::Type used) {
  const bool fits =
      (declared == ptx::pred) == (used == ptx::pred) && (used.bits <= 32 || declared.bits == 64);
  if (!fits || declared.bits > 64 || used.bits > 64)
    unsupported(fmt::format("register {} has the wrong size", name));
}

}  // namespace

Decoding::Decoding(const ptx::Instruction& instruction, const Op& prototype, Code& code, Names& names)
    : instruction_(instruction), prototype_(prototype), code_(code), names_(names) {
  if (instruction.modifiers.size() > 64) unsupported("it has too many modifiers");
}

const Program& Decoding::program() const { return names_.program(); }

bool Decoding::take(std::string_view modifier) {
  for (size_t i = 0; i < instruction_.modifiers.size(); ++i) {
    if (is_taken(i) || instruction_.modifiers[i] != modifier) continue;
    taken_ |= uint64_t{1} << i;
    return true;
  }
  return false;
}

std::string_view Decoding::take_any(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) {
    if (take(modifier)) return modifier;
  }
  return {};
}

void Decoding::take_all_starting(std::string_view prefix) {
  for (const std::string_view modifier : instruction_.modifiers) {
    if (modifier.starts_with(prefix)) take(modifier);
  }
}

ptx::Type Decoding::take_type() {
  for (size_t i = 0; i < instruction_.modifiers.size(); ++i) {
    const std::optional<ptx::Type> type = ptx::type_named(instruction_.modifiers[i]);
    if (type && !is_taken(i) && take(instruction_.modifiers[i])) return *type;
  }
  unsupported("its type is unknown");
}

Space Decoding::take_space() {
  // A shared address itself says which block of the cluster it is in.
  constexpr std::pair<std::string_view, Space> spaces[] = {
      {"shared", Space::shared}, {"shared::cta", Space::shared}, {"shared::cluster", Space::shared},
      {"param", Space::param},   {"param::entry", Space::param}, {"param::func", Space::param},
      {"global", Space::global}, {"local", Space::local},        {"const", Space::constant}};
  for (const std::string_view modifier : instruction_.modifiers) {
    const auto* const found =
        std::ranges::find(spaces, modifier, [](const auto& pair) { return pair.first; });
    if (found != std::end(spaces) && take(modifier)) return found->second;
  }
  return Space::generic;
}

const ptx::Operand& Decoding::operand(size_t index) const {
  if (index >= operand_count()) unsupported("an operand is missing");
  return instruction_.operands[index];
}

bool Decoding::is_predicate(size_t index) const {
  const std::optional<Symbol> symbol = names_.find(operand(index).name);
  return symbol && symbol->type == ptx::pred;
}

std::span<const ptx::Operand> Decoding::elements(size_t index, size_t count) const {
  const ptx::Operand& whole = operand(index);
  const auto parts = whole.kind == Kind::list ? std::span(whole.parts) : std::span(&whole, 1);
  if (parts.size() != count) unsupported("a vector operand has the wrong length");
  return parts;
}

Slot Decoding::source(const ptx::Operand& operand, ptx::Type type) {
  if (operand.kind != Kind::name) return constant(literal_bits(operand, type), type);
  const std::optional<Symbol> symbol = names_.find(operand.name);
  if (!symbol) return special_register(*this, operand.name, type);
  if (symbol->space != Space::reg) return constant(symbol->place + operand.value, type);

  check_fits(operand.name, symbol->type, type);
  if (operand.value != 0 || (operand.negated && type != ptx::pred))
    unsupported("an operand is an expression");
  const auto slot = static_cast<Slot>(symbol->place);
  if (operand.negated) return computed(not_handler(), ptx::pred, {slot});
  return symbol->type.bits == 64 && type.bits < 64 ? computed(truncate_handler(), type, {slot}) : slot;
}

Slot Decoding::result(const ptx::Operand& operand, ptx::Type type) {
  if (operand.name == "_") return temporary(type);
  const std::optional<Symbol> symbol = operand.kind == Kind::name ? names_.find(operand.name) : std::nullopt;
  if (!symbol || symbol->space != Space::reg) unsupported("its result is not a register");
  check_fits(operand.name, symbol->type, type);
  const auto slot = static_cast<Slot>(symbol->place);
  if (symbol->type.bits < 64 || type.bits == 64) return slot;
  widenings_.push_back({slot, temporary(type), type.is_signed()});
  return widenings_.back().from;
}

Address Decoding::address(size_t index, Space space) {
  const ptx::Operand& brackets = operand(index);
  if (brackets.kind != Kind::address || !brackets.parts.empty())
    unsupported("an operand is not a plain address");
  const auto offset = static_cast<int64_t>(brackets.value);
  if (brackets.name.empty()) return {.space = space, .offset = offset};
  const std::optional<Symbol> symbol = names_.find(brackets.name);
  if (!symbol) unsupported(fmt::format("{} is not declared", brackets.name));
  if (symbol->space != Space::reg) {
    return {.space = symbol->space, .offset = static_cast<int64_t>(symbol->place + brackets.value)};
  }
  check_fits(brackets.name, symbol->type, ptx::b32);
  return {space, static_cast<Slot>(symbol->place), symbol->type.bits == 64, offset};
}

Slot Decoding::temporary(ptx::Type type) { return code_.add_register(type, true); }

Slot Decoding::constant(uint64_t bits, ptx::Type type) { return code_.constant(bits, type); }

Slot Decoding::carry() { return source({.kind = Kind::name, .name = carry_name}, ptx::b32); }

Op& Decoding::emit(Handler handler, std::span<const Slot> results, std::span<const Slot> sources) {
  Op& op = code_.append(prototype_);
  op.run = handler;
  op.results = static_cast<uint8_t>(results.size());
  std::ranges::copy(sources, std::ranges::copy(results, op.slot.begin()).out);
  return op;
}

Op& Decoding::compute(Handler handler, Slot result, Slots sources) {
  if (handler == nullptr) unsupported("it is not known for this type");
  Op& op = emit(handler, {result}, sources);
  op.pure = true;
  return op;
}

Slot Decoding::computed(Handler handler, ptx::Type type, Slots sources) {
  return compute(handler, temporary(type), sources).slot[0];
}

Op& Decoding::apply(Handler handler, ptx::Type result_type, std::initializer_list<ptx::Type> source_types) {
  if (operand_count() != 1 + source_types.size()) unsupported("it has the wrong number of operands");
  std::array<Slot, Op::max_slots> slots = prototype_.slot;
  slots[0] = result(0, result_type);
  size_t index = 1;
  for (const ptx::Type type : source_types) {
    slots[index] = source(index, type);
    ++index;
  }
  Op& op = compute(handler, slots[0], {});
  op.slot = slots;
  return op;
}

void Decoding::assign(Slot value, ptx::Type type) {
  const Slot target = result(0, type);
  // If the last op made the value, it can write the register itself.
  const std::vector<Op>& ops = code_.current_ops();
  if (!is_constant(value) && code_.registers[value / 2].temporary && !ops.empty() && ops.back().pure &&
      ops.back().slot[0] == value) {
    last_op().slot[0] = target;
  } else {
    compute(copy_handler(type), target, {value});
  }
}

Op& Decoding::last_op() { return code_.current_ops().back(); }

void Decoding::finish() {
  for (const Widening& widening : widenings_) {
    compute(extend_handler(widening.is_signed), widening.to, {widening.from});
  }
  for (size_t i = 0; i < instruction_.modifiers.size(); ++i) {
    if (!is_taken(i)) unsupported(fmt::format("the modifier .{} is unknown here", instruction_.modifiers[i]));
  }
}

}  // namespace warpsift::emulator
