#include <charconv>

#include "emulator/ptx/grammar.hpp"
#include "emulator/ptx/reader.hpp"

namespace warpsift::ptx {
namespace {

using Token = Lexer::Kind;

uint32_t read_header(Lexer& lexer) {
  lexer.expect(".version");
  lexer.expect(Token::number, "a version");
  lexer.expect(".target");
  const std::string_view target = lexer.peek();
  uint32_t architecture = 0;
  if (target.starts_with("sm_"))
    std::from_chars(target.data() + 3, target.data() + target.size(), architecture);
  if (architecture == 0) lexer.expected("a target such as sm_80");
  lexer.next();
  while (lexer.accept(",")) lexer.expect(Token::name, "a target option");
  lexer.expect(".address_size");
  lexer.expect("64");
  return architecture;
}

std::vector<Variable> read_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    parameters.push_back(read_declarator(lexer, read_variable_head(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

/// Reads the one to three extents of a tuning directive.
std::array<uint32_t, 3> read_extents(Lexer& lexer) {
  std::array<uint32_t, 3> extents{1, 1, 1};
  size_t axis = 0;
  do {
    extents[axis++] = static_cast<uint32_t>(lexer.integer(1 << 16));
  } while (axis < extents.size() && lexer.accept(","));
  return extents;
}

void read_tuning(Lexer& lexer, Function& function) {
  while (lexer.kind() == Token::directive) {
    if (lexer.accept(".maxntid") || lexer.accept(".reqntid")) {
      const auto [x, y, z] = read_extents(lexer);
      function.max_threads = uint64_t{x} * y * z;
    } else if (lexer.accept(".reqnctapercluster")) {
      function.cluster = read_extents(lexer);
    } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnreg") || lexer.accept(".maxclusterrank")) {
      lexer.integer();
    } else if (lexer.accept(".pragma")) {
      lexer.skip_statement();
      lexer.expect(";");
    } else if (!lexer.accept(".noreturn") && !lexer.accept(".explicitcluster")) {
      lexer.expected("a function body");
    }
  }
}

void read_function(Lexer& lexer, Module& module) {
  Function function{.kernel = lexer.next() == ".entry"};
  if (!function.kernel) function.results = read_parameters(lexer);
  function.name = lexer.expect(Token::name, "a function name");
  function.parameters = read_parameters(lexer);
  read_tuning(lexer, function);
  if (!lexer.accept(";")) function.body = lexer.skip_braces();

  Function& known = module.functions[function.name];
  if (known.body.text.empty()) {
    known = std::move(function);
  } else if (!function.body.text.empty()) {
    lexer.fail(std::string(function.name) + " is defined twice");
  }
}

void read_file(Lexer& lexer, Module& module) {
  const auto index = static_cast<uint32_t>(lexer.integer(UINT32_MAX));
  const std::string_view quoted = lexer.expect(Token::string, "a file name");
  module.files[index] = quoted.substr(1, quoted.size() - 2);
  while (lexer.accept(",")) lexer.integer();
}

void read_definition(Lexer& lexer, Module& module) {
  const bool external = lexer.accept(".extern");
  if (lexer.peek() == ".visible" || lexer.peek() == ".weak" || lexer.peek() == ".common") lexer.next();
  if (lexer.peek() == ".entry" || lexer.peek() == ".func") return read_function(lexer, module);
  if (!space_named(lexer.peek())) lexer.expected("a function or a variable");
  for (Variable& variable : read_declaration(lexer)) {
    variable.external = external;
    module.variables[variable.name] = variable;
  }
}

}  // namespace

Module read_module(std::string_view text) {
  Lexer lexer({text});
  Module module{.architecture = read_header(lexer)};
  while (lexer.kind() != Token::end) {
    if (lexer.accept(".file")) {
      read_file(lexer, module);
    } else if (lexer.accept(".section")) {
      lexer.expect(Token::directive, "a section name");
      lexer.skip_braces();
    } else if (lexer.accept(".pragma") || lexer.accept(".alias")) {
      lexer.skip_statement();
      lexer.expect(";");
    } else {
      read_definition(lexer, module);
    }
  }
  return module;
}

}  // namespace warpsift::ptx
