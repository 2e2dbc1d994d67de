#pragma once

#include "emulator/ptx/syntax.hpp"

namespace warpsift::ptx {

/// Splits PTX into tokens, with one token of look-ahead. Everything that does not fit throws SyntaxError.
class Lexer {
 public:
  enum class Kind { end, name, directive, number, string, punctuation };

  explicit Lexer(Excerpt source);

  Kind kind() const { return kind_; }
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }

  /// Returns the current token and moves on.
  std::string_view next();

  /// Moves on if the current token is `token`.
  bool accept(std::string_view token);

  /// Moves past `token`, which must be the current one.
  void expect(std::string_view token);

  /// Returns the current token, which must be of this kind; `what` describes it for the error.
  std::string_view expect(Kind kind, std::string_view what);

  /// Reads an integer that is at most `limit`.
  uint64_t integer(uint64_t limit = UINT64_MAX);

  /// Moves past the braces that open at the current token, without splitting what they hold.
  Excerpt skip_braces();

  /// Moves up to the next semicolon.
  Excerpt skip_statement();

  /// Throws an error that says what was expected at the current token.
  [[noreturn]] void expected(std::string_view what) const;

  /// Throws an error at the current line.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  char at(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  size_t token_start() const { return static_cast<size_t>(token_.data() - text_.data()); }
  bool skip_comment();
  void skip_string();
  void skip_word(bool with_dots);
  void scan();

  std::string_view text_;
  size_t position_ = 0;
  uint32_t line_;
  Kind kind_ = Kind::end;
  std::string_view token_;
};

}  // namespace warpsift::ptx
