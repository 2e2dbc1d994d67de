#include "emulator/decoder/names.hpp"

#include <fmt/format.h>

#include <charconv>

#include "emulator/machine/fault.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Space;

constexpr uint64_t max_space_bytes = 512 << 10;
constexpr uint64_t widest_access = 16;
constexpr size_t max_shared_windows = size_t{1} << (SharedArray::rank_shift - SharedArray::window_bits);

/// Appends a variable to a space that holds `top` bytes so far, and returns its offset.
uint32_t append(uint32_t& top, const ptx::Variable& variable) {
  const uint64_t offset = (top + variable.alignment - 1) / variable.alignment * variable.alignment;
  if (offset + variable.bytes > max_space_bytes) unsupported(fmt::format("{} is too large", variable.name));
  top = static_cast<uint32_t>(offset + variable.bytes);
  return static_cast<uint32_t>(offset);
}

}  // namespace

Symbol Storage::place(const ptx::Variable& variable) {
  if (variable.space == Space::reg)
    return {Space::reg, variable.type, code_.add_register(variable.type, false)};
  if (variable.space == Space::shared) return {Space::shared, variable.type, shared_address(variable)};
  if (variable.space == Space::global || variable.space == Space::constant) {
    return {variable.space, variable.type, module_.address_of(variable)};
  }
  const uint32_t offset = append(frame_top, variable);
  program_.local_bytes = std::max(program_.local_bytes, frame_top);
  return {Space::local, variable.type, offset};
}

Symbol Storage::place_kernel_parameter(const ptx::Variable& parameter) {
  const uint32_t offset = append(program_.parameter_bytes, parameter);
  program_.parameters.push_back({offset, static_cast<uint32_t>(parameter.bytes)});
  return {Space::param, parameter.type, offset};
}

std::optional<Symbol> Storage::place_module_variable(std::string_view name) {
  const auto& variables = module_.syntax().variables;
  const auto found = variables.find(name);
  if (found == variables.end()) return std::nullopt;
  return place(found->second);
}

uint64_t Storage::shared_address(const ptx::Variable& variable) {
  std::vector<SharedArray>& windows = program_.shared_windows;
  const bool dynamic = variable.bytes == 0;
  const auto [entry, added] =
      shared_windows_.try_emplace(variable.name.data(), dynamic ? Program::dynamic_window : windows.size());
  if (added && !dynamic) {
    if (windows.size() == max_shared_windows) unsupported("the kernel has too many shared variables");
    const std::string name = readable_name(variable.name);
    append(program_.static_shared_bytes, variable);
    // The race detector works on words, so no word may hold parts of two arrays.
    const auto skew = static_cast<uint32_t>(variable.alignment % widest_access);
    const auto bytes = static_cast<uint32_t>(variable.bytes);
    const uint32_t offset = windows[Program::dynamic_window].offset + skew % 4;
    windows.push_back({"shared variable " + name.substr(name.rfind(':') + 1), offset, bytes, skew});
    windows[Program::dynamic_window].offset = (offset + bytes + 3) / 4 * 4;
  }
  return (entry->second << SharedArray::window_bits) + windows[entry->second].skew;
}

void Names::open_scope() { scopes_.push_back({.frame_top = storage_.frame_top}); }

void Names::close_scope() {
  storage_.frame_top = scopes_.back().frame_top;
  scopes_.pop_back();
}

void Names::bind(std::string_view name, Symbol symbol) { scopes_.back().symbols[name] = symbol; }

void Names::declare(const ptx::Variable& variable) {
  // Numbered registers are placed when they are used: after inlining, most never are.
  const bool lazy = variable.space == Space::reg && variable.numbered != 0;
  bind(variable.name,
       lazy ? Symbol{Space::reg, variable.type, 0, variable.numbered} : storage_.place(variable));
}

std::optional<Symbol> Names::find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  uint64_t number = UINT64_MAX;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);

  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    auto& symbols = scope->symbols;
    if (const auto found = symbols.find(name); found != symbols.end() && found->second.numbered == 0) {
      return found->second;
    }
    if (const auto found = symbols.find(stem); found != symbols.end() && number < found->second.numbered) {
      const Symbol symbol = storage_.place({.space = Space::reg, .type = found->second.type});
      return symbols[name] = symbol;
    }
  }
  return storage_.place_module_variable(name);
}

}  // namespace warpsift::emulator
