// Reads PTX text. Any input either gives a result or throws SyntaxError.
#pragma once

#include <stdexcept>

#include "emulator/ptx/syntax.hpp"

namespace warpsift::ptx {

/// Malformed text. The message starts with the line number.
struct SyntaxError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads a module's declarations and skips its function bodies and initialisers, which hold most of the text.
Module read_module(std::string_view text);

/// Reads a function's body. The statements begin with a ScopeBegin and end with its ScopeEnd.
std::vector<Statement> read_body(const Function& function);

/// The line of each .loc in a function's body. Far quicker than reading the body.
std::vector<SourceLine> read_source_lines(const Function& function);

/// Reads a variable's initial values, with nested braces flattened.
std::vector<Operand> read_initializer(const Variable& variable);

}  // namespace warpsift::ptx
