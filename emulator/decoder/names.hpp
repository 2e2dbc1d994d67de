#pragma once

#include <optional>
#include <unordered_map>

#include "emulator/decoder/code.hpp"
#include "emulator/decoder/module.hpp"

namespace warpsift::emulator {

/// What a name stands for.
struct Symbol {
  ptx::Space space = ptx::Space::reg;
  ptx::Type type;
  uint64_t place = 0;     ///< A register's Slot, or a variable's address in its space.
  uint32_t numbered = 0;  ///< For a declaration such as %r<5>, the number of registers.
};

/// Gives a kernel's variables their places: registers, shared windows, and offsets in frames and arguments.
class Storage {
 public:
  Storage(Module& module, Program& program, Code& code) : module_(module), program_(program), code_(code) {}

  /// Places a variable of a function or of the module. The parameters of calls go in the local frame.
  Symbol place(const ptx::Variable& variable);

  Symbol place_kernel_parameter(const ptx::Variable& parameter);

  /// Places the module's variable of this name, if it has one.
  std::optional<Symbol> place_module_variable(std::string_view name);

  const Program& program() const { return program_; }

  uint32_t frame_top = 0;

 private:
  uint64_t shared_address(const ptx::Variable& variable);

  Module& module_;
  Program& program_;
  Code& code_;
  std::map<const char*, uint64_t> shared_windows_;  ///< By the place of the declaration.
};

/// The nested scopes of one inlined copy of a function.
class Names {
 public:
  explicit Names(Storage& storage) : storage_(storage) { open_scope(); }

  void open_scope();
  void close_scope();
  void bind(std::string_view name, Symbol symbol);
  void declare(const ptx::Variable& variable);

  /// Looks in the scopes from the inside out, then in the module.
  std::optional<Symbol> find(std::string_view name);

  const Program& program() const { return storage_.program(); }

 private:
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols;
    uint32_t frame_top = 0;
  };

  Storage& storage_;
  std::vector<Scope> scopes_;
};

}  // namespace warpsift::emulator
