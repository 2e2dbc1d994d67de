#include <charconv>
#include <utility>

#include "emulator/ptx/grammar.hpp"
#include "emulator/ptx/reader.hpp"

namespace warpsift::ptx {
namespace {

using Token = Lexer::Kind;

SourceLine read_source_line(Lexer& lexer) {
  const auto file = static_cast<uint32_t>(lexer.integer(UINT32_MAX));
  return {file, static_cast<uint32_t>(lexer.integer(UINT32_MAX))};
}

class BodyReader {
 public:
  explicit BodyReader(Excerpt body) : lexer_(body) {}

  std::vector<Statement> read() && {
    if (lexer_.peek() != "{") lexer_.expected("'{'");
    size_t depth = 0;
    do {
      if (lexer_.accept("{")) {
        ++depth;
        statements_.emplace_back(ScopeBegin{});
      } else if (lexer_.accept("}")) {
        --depth;
        statements_.emplace_back(ScopeEnd{});
      } else if (lexer_.kind() == Token::directive) {
        read_directive();
      } else if (!lexer_.accept(";")) {
        read_instruction_or_label();
      }
    } while (depth > 0);
    return std::move(statements_);
  }

 private:
  using Position = std::pair<SourceLine, uint64_t>;  // With its column.

  void read_directive() {
    if (lexer_.accept(".loc")) return read_location();
    if (lexer_.accept(".pragma")) return read_pragma();
    for (const Variable& variable : read_declaration(lexer_)) statements_.emplace_back(variable);
  }

  void read_pragma() {
    constexpr std::string_view used_bytes = "\"used_bytes_mask ";
    if (std::string_view text = lexer_.peek(); text.starts_with(used_bytes)) {
      text.remove_prefix(used_bytes.size());
      const bool hexadecimal = text.starts_with("0x");
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), text.data() + text.size(), used_bytes_,
                      hexadecimal ? 16 : 10);
    }
    lexer_.skip_statement();
  }

  Position read_position() {
    const SourceLine line = read_source_line(lexer_);
    return {line, lexer_.integer()};
  }

  /// `inlined_at` names an earlier .loc, which may itself be inlined.
  void read_location() {
    const Position position = read_position();
    origin_ = {position.first, position.first};
    lines_.push_back(position.first);
    if (lexer_.accept(",")) {
      lexer_.expect("function_name");
      read_operand(lexer_);
      lexer_.expect(",");
      lexer_.expect("inlined_at");
      const Position caller = read_position();
      const auto known = outermost_.find(caller);
      origin_.outermost = known == outermost_.end() ? caller.first : known->second;
    }
    outermost_[position] = origin_.outermost;
  }

  void read_label(std::string_view name) {
    Label label{name};
    if (lexer_.accept(".branchtargets")) {
      do {
        label.targets.push_back(lexer_.expect(Token::name, "a label"));
      } while (lexer_.accept(","));
      lexer_.expect(";");
    } else if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      lexer_.skip_statement();
    }
    statements_.emplace_back(std::move(label));
  }

  void read_instruction_or_label() {
    Instruction instruction{.used_bytes = std::exchange(used_bytes_, UINT32_MAX), .origin = origin_};
    if (lexer_.accept("@")) {
      const bool negated = lexer_.accept("!");
      instruction.guard = {Operand::Kind::name, negated, lexer_.expect(Token::name, "a predicate")};
    }
    instruction.opcode = lexer_.expect(Token::name, "an instruction");
    if (!instruction.guard && lexer_.accept(":")) return read_label(instruction.opcode);
    instruction.lines = std::exchange(lines_, {});
    while (lexer_.kind() == Token::directive) instruction.modifiers.push_back(lexer_.next().substr(1));
    if (lexer_.peek() != ";") {
      do {
        instruction.operands.push_back(read_operand(lexer_));
      } while (lexer_.accept(","));
    }
    lexer_.expect(";");
    statements_.emplace_back(std::move(instruction));
  }

  Lexer lexer_;
  std::vector<Statement> statements_;
  Origin origin_;
  std::vector<SourceLine> lines_;
  uint32_t used_bytes_ = UINT32_MAX;
  std::map<Position, SourceLine> outermost_;
};

}  // namespace

std::vector<Statement> read_body(const Function& function) { return BodyReader(function.body).read(); }

std::vector<SourceLine> read_source_lines(const Function& function) {
  const std::string_view text = function.body.text;
  std::vector<SourceLine> lines;
  for (size_t at = text.find(".loc"); at != std::string_view::npos; at = text.find(".loc", at + 1)) {
    Lexer lexer({text.substr(at), function.body.line});
    if (lexer.accept(".loc")) lines.push_back(read_source_line(lexer));
  }
  return lines;
}

}  // namespace warpsift::ptx
