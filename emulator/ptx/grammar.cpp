#include "emulator/ptx/grammar.hpp"

#include <bit>
#include <charconv>

#include "emulator/ptx/reader.hpp"

namespace warpsift::ptx {
namespace {

using Token = Lexer::Kind;

constexpr uint64_t max_variable_bytes = uint64_t{1} << 36;
constexpr int max_nesting = 16;

Operand read_number(Lexer& lexer) {
  const std::string_view text = lexer.peek();
  const char* end = text.data() + text.size();
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  Operand number;
  if (prefix == 'f' || prefix == 'd') {
    number.kind = prefix == 'f' ? Operand::Kind::float32 : Operand::Kind::float64;
    const size_t digits = prefix == 'f' ? 8 : 16;
    if (text.size() != 2 + digits || std::from_chars(text.data() + 2, end, number.value, 16).ptr != end) {
      lexer.expected("the bits of a floating-point number");
    }
    lexer.next();
  } else if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) lexer.expected("a number");
    number = {.kind = Operand::Kind::float64, .value = std::bit_cast<uint64_t>(value)};
    lexer.next();
  } else {
    number.value = lexer.integer();
  }
  return number;
}

Operand negative(Operand number) {
  if (number.kind == Operand::Kind::integer) {
    number.value = 0 - number.value;
  } else {
    number.value ^= uint64_t{1} << (number.kind == Operand::Kind::float32 ? 31 : 63);
  }
  return number;
}

/// Reads any number of `+4`, `+-4` and `-4`.
uint64_t read_offset(Lexer& lexer) {
  uint64_t offset = 0;
  while (lexer.accept("+") || lexer.peek() == "-") {
    offset += lexer.accept("-") ? 0 - lexer.integer() : lexer.integer();
  }
  return offset;
}

Operand read_list(Lexer& lexer, std::string_view close, int depth) {
  Operand list{.kind = Operand::Kind::list};
  if (lexer.accept(close)) return list;
  do {
    list.parts.push_back(read_operand(lexer, depth + 1));
  } while (lexer.accept(","));
  lexer.expect(close);
  return list;
}

Operand read_address(Lexer& lexer, int depth) {
  Operand address{.kind = Operand::Kind::address};
  if (lexer.kind() == Token::name) {
    address.name = lexer.next();
  } else {
    address.value = lexer.integer();
  }
  address.value += read_offset(lexer);
  // Texture and tensor instructions add coordinates.
  while (lexer.accept(",")) address.parts.push_back(read_operand(lexer, depth + 1));
  lexer.expect("]");
  return address;
}

Operand read_term(Lexer& lexer, int depth) {
  if (depth > max_nesting) lexer.fail("operands are nested too deeply");
  if (lexer.accept("{")) return read_list(lexer, "}", depth);
  if (lexer.accept("(")) return read_list(lexer, ")", depth);
  if (lexer.accept("[")) return read_address(lexer, depth);
  const bool minus = lexer.accept("-");
  if (lexer.kind() == Token::number) return minus ? negative(read_number(lexer)) : read_number(lexer);
  if (minus) lexer.expected("a number");

  Operand operand{.kind = Operand::Kind::name, .negated = lexer.accept("!")};
  operand.name = lexer.expect(Token::name, "an operand");
  if (operand.name == "generic" && lexer.accept("(")) {
    operand.name = lexer.expect(Token::name, "a variable");
    lexer.expect(")");
  }
  if (lexer.kind() == Token::directive) {  // A component, as in `vector.x`, stays part of the name.
    const std::string_view component = lexer.next();
    operand.name = {operand.name.data(), component.data() + component.size()};
  }
  operand.value = read_offset(lexer);
  return operand;
}

void flatten(const Operand& operand, std::vector<Operand>& values) {
  if (operand.kind != Operand::Kind::list) values.push_back(operand);
  for (const Operand& part : operand.parts) flatten(part, values);
}

}  // namespace

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".reg") return Space::reg;
  if (directive == ".param") return Space::param;
  if (directive == ".global") return Space::global;
  if (directive == ".const") return Space::constant;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  return std::nullopt;
}

Variable read_variable_head(Lexer& lexer) {
  const std::optional<Space> space = space_named(lexer.peek());
  if (!space) lexer.expected("a state space");
  lexer.next();

  std::optional<Type> type;
  uint64_t elements = 1;
  uint64_t alignment = 0;
  bool about_pointee = false;  // What follows .ptr describes the memory that a parameter points to.
  while (lexer.kind() == Token::directive) {
    if (lexer.accept(".align")) {
      const uint64_t stated = lexer.integer(1 << 16);
      if (!std::has_single_bit(stated)) lexer.fail("an alignment must be a power of two");
      if (!about_pointee) alignment = stated;
    } else if (lexer.accept(".attribute")) {
      lexer.expect("(");
      lexer.expect(Token::directive, "an attribute");
      lexer.expect(")");
    } else if (lexer.accept(".ptr")) {
      about_pointee = true;
      if (space_named(lexer.peek())) lexer.next();
    } else if (lexer.accept(".v2")) {
      elements = 2;
    } else if (lexer.accept(".v4")) {
      elements = 4;
    } else {
      if (type) lexer.expected("a name");
      type = type_named(lexer.peek().substr(1));
      if (!type) lexer.expected("a type");
      lexer.next();
    }
  }
  if (!type) lexer.expected("a type");
  const uint64_t bytes = elements * type->bytes();
  return {.space = *space, .type = *type, .alignment = alignment != 0 ? alignment : bytes, .bytes = bytes};
}

Variable read_declarator(Lexer& lexer, Variable head) {
  head.name = lexer.expect(Token::name, "a name");
  if (lexer.accept("<")) {
    head.numbered = static_cast<uint32_t>(lexer.integer(UINT32_MAX));
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    head.bytes *=
        lexer.peek() == "]" ? 0 : lexer.integer(max_variable_bytes / std::max<uint64_t>(head.bytes, 1));
    lexer.expect("]");
  }
  if (lexer.accept("=")) {
    if (lexer.peek() == ";") lexer.expected("an initial value");
    head.initializer = lexer.skip_statement();
  }
  return head;
}

std::vector<Variable> read_declaration(Lexer& lexer) {
  const Variable head = read_variable_head(lexer);
  std::vector<Variable> variables;
  do {
    variables.push_back(read_declarator(lexer, head));
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

Operand read_operand(Lexer& lexer, int depth) {
  Operand first = read_term(lexer, depth);
  if (!lexer.accept("|")) return first;
  return {.kind = Operand::Kind::pair, .parts = {std::move(first), read_term(lexer, depth)}};
}

std::vector<Operand> read_initializer(const Variable& variable) {
  std::vector<Operand> values;
  if (variable.initializer.text.empty()) return values;
  Lexer lexer(variable.initializer);
  flatten(read_operand(lexer), values);
  if (lexer.kind() != Token::end) lexer.expected("';'");
  if (values.size() * variable.type.bytes() > variable.bytes) lexer.fail("too many initial values");
  return values;
}

}  // namespace warpsift::ptx
