#pragma once

#include <functional>
#include <map>
#include <memory>

#include "emulator/machine/memory.hpp"
#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

/// A PTX module on the device. Kernels are decoded, and variables allocated, when they are first needed.
class Module {
 public:
  /// Reads the declarations of `text`, which must outlive the module. Throws ptx::SyntaxError.
  Module(std::string_view text, Memory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  const ptx::Module& syntax() const { return syntax_; }

  /// The decoded kernel. Throws Fault or ptx::SyntaxError.
  std::shared_ptr<const Program> program(const ptx::Function& kernel);

  using LineVisitor = std::function<void(std::string_view file, uint32_t line)>;
  /// Visits each line of CUDA source that has code here, on the first call only. Throws ptx::SyntaxError.
  void list_lines(const LineVisitor& visit);
  /// Visits each line that has run for the first time since the last call.
  void take_run_lines(const LineVisitor& visit);

  /// The address of a global or constant variable. Throws Fault or ptx::SyntaxError.
  uintptr_t address_of(const ptx::Variable& variable);

 private:
  void visit_lines(std::vector<ptx::SourceLine> lines, const LineVisitor& visit) const;

  ptx::Module syntax_;
  Memory& memory_;
  bool listed_ = false;
  std::map<const ptx::Function*, std::shared_ptr<const Program>> programs_;
  std::map<const char*, void*>
      variables_;  ///< The key is the declaration's place in the text, because names repeat between scopes.
};

/// The bits of a literal operand as a value of `type`.
uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type);

/// The C++ name of a symbol, without a function's return type and parameters.
std::string readable_name(std::string_view symbol);

}  // namespace warpsift::emulator
