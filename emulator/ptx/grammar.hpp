// The parts of the grammar that modules and function bodies share.
#pragma once

#include "emulator/ptx/lexer.hpp"

namespace warpsift::ptx {

/// The state space that a directive such as ".shared" names, if it names one.
std::optional<Space> space_named(std::string_view directive);

/// Reads a declaration's state space, type and alignment, up to its first name.
Variable read_variable_head(Lexer& lexer);

/// Reads one name with its dimensions and initialiser.
Variable read_declarator(Lexer& lexer, Variable head);

/// Reads a whole declaration, which may hold several names.
std::vector<Variable> read_declaration(Lexer& lexer);

/// Reads one operand.
Operand read_operand(Lexer& lexer, int depth = 0);

}  // namespace warpsift::ptx
