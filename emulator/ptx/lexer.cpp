#include "emulator/ptx/lexer.hpp"

#include <fmt/format.h>

#include <charconv>

#include "emulator/ptx/reader.hpp"

namespace warpsift::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}

}  // namespace

Lexer::Lexer(Excerpt source) : text_(source.text), line_(source.line) { scan(); }

std::string_view Lexer::next() {
  const std::string_view token = token_;
  scan();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  scan();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("'{}'", token));
}

std::string_view Lexer::expect(Kind kind, std::string_view what) {
  if (kind_ != kind) expected(what);
  return next();
}

uint64_t Lexer::integer(uint64_t limit) {
  if (kind_ != Kind::number) expected("an integer");
  std::string_view digits = token_;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    const int prefix = digits[1] | 0x20;
    base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : 8;
    digits.remove_prefix(base == 8 ? 1 : 2);
  }
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, value, base);
  if (parsed.ec != std::errc{} || parsed.ptr != end || value > limit) {
    expected(fmt::format("an integer up to {}", limit));
  }
  scan();
  return value;
}

Excerpt Lexer::skip_braces() {
  if (token_ != "{") expected("'{'");
  const size_t start = token_start();
  const uint32_t first_line = line_;
  for (size_t depth = 1; depth > 0;) {
    if (position_ == text_.size()) fail(fmt::format("the '{{' of line {} is never closed", first_line));
    const char c = text_[position_];
    if (c == '"') {
      skip_string();
    } else if (c != '/' || !skip_comment()) {
      line_ += c == '\n';
      depth += c == '{';
      depth -= c == '}';
      ++position_;
    }
  }
  const Excerpt skipped{text_.substr(start, position_ - start), first_line};
  scan();
  return skipped;
}

Excerpt Lexer::skip_statement() {
  const size_t start = token_start();
  const uint32_t first_line = line_;
  while (token_ != ";") {
    if (kind_ == Kind::end) expected("';'");
    if (token_ == "{") {
      skip_braces();
    } else {
      scan();
    }
  }
  return {text_.substr(start, token_start() - start), first_line};
}

void Lexer::expected(std::string_view what) const {
  if (kind_ == Kind::end) fail(fmt::format("expected {}, but the text ends", what));
  fail(fmt::format("expected {}, found '{}'", what, token_.substr(0, 60)));
}

void Lexer::fail(std::string_view problem) const {
  throw SyntaxError(fmt::format("line {}: {}", line_, problem));
}

bool Lexer::skip_comment() {
  if (at(position_) != '/') return false;
  if (at(position_ + 1) == '/') {
    position_ = std::min(text_.find('\n', position_), text_.size());
    return true;
  }
  if (at(position_ + 1) != '*') return false;
  const size_t end = text_.find("*/", position_ + 2);
  if (end == std::string_view::npos) fail("a comment is never closed");
  for (; position_ < end + 2; ++position_) line_ += text_[position_] == '\n';
  return true;
}

void Lexer::skip_string() {
  const size_t end = text_.find_first_of("\"\n", position_ + 1);
  if (at(end) != '"') fail("a string is never closed");
  position_ = end + 1;
}

void Lexer::skip_word(bool with_dots) {
  ++position_;
  while (is_word(at(position_)) || (with_dots && at(position_) == '.')) ++position_;
}

void Lexer::scan() {
  for (char c = at(position_); c == ' ' || (c >= '\t' && c <= '\r') || c == '/'; c = at(position_)) {
    if (c != '/') {
      line_ += c == '\n';
      ++position_;
    } else if (!skip_comment()) {
      break;
    }
  }

  const size_t start = position_;
  const char first = at(start);
  if (start == text_.size()) {
    kind_ = Kind::end;
  } else if (is_digit(first)) {
    kind_ = Kind::number;
    skip_word(true);
    const bool decimal =
        text_.substr(start, position_ - start).find_first_of("xXfFdD") == std::string_view::npos;
    const bool signed_exponent =
        (at(position_ - 1) | 0x20) == 'e' && (at(position_) == '-' || at(position_) == '+');
    if (decimal && signed_exponent) skip_word(false);
  } else if (is_word(first) || first == '%') {
    kind_ = Kind::name;
    skip_word(first == '%');  // %tid.x is one name.
  } else if (first == '.' && is_word(at(start + 1))) {
    kind_ = Kind::directive;
    skip_word(false);
    while (at(position_) == ':' && at(position_ + 1) == ':') {  // .L2::128B is one modifier.
      ++position_;
      skip_word(false);
    }
  } else if (first == '"') {
    kind_ = Kind::string;
    skip_string();
  } else if (first > ' ' && first <= '~') {
    kind_ = Kind::punctuation;
    ++position_;
  } else {
    fail(fmt::format("byte {:#04x} is not PTX", static_cast<unsigned char>(first)));
  }
  token_ = text_.substr(start, position_ - start);
}

}  // namespace warpsift::ptx
