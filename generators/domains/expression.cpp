#include "generators/domains/expression.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "model/errors.hpp"
#include "model/names.hpp"
#include "model/suggest.hpp"

namespace warpsift::schema {
namespace {

/// It also bounds the depth of the parser's recursion and of the stack of operands.
constexpr std::size_t longest_expression = 1024;

int64_t arithmetic(char sign, int64_t left, int64_t right) {
  constexpr int64_t largest = Expression::largest;
  if (sign == '/') {
    const int64_t divisor = std::max<int64_t>(right, 1);
    return left / divisor - (left % divisor < 0 ? 1 : 0);
  }
  int64_t result = sign == '+' ? left + right : left - right;
  if (sign == '*' && __builtin_mul_overflow(left, right, &result))
    return (left < 0) == (right < 0) ? largest : -largest;
  return std::clamp(result, -largest, largest);
}

}  // namespace

class Expression::Parser {
 public:
  Parser(Expression& expression, const std::vector<std::string>& names)
      : expression_(expression), names_(names), rest_(expression.text_) {}

  void parse() {
    if (rest_.size() > longest_expression) fail("it is too long");
    sum();
    if (take(")") != 0 || !rest_.empty()) fail("an operator was expected");
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("\"{:.60}\" is no expression of sizes: {}", expression_.text_, cause));
  }

  /// Consumes and returns the next sign if it is one of these, and otherwise returns 0.
  char take(std::string_view signs) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (rest_.empty() || !contains(signs, rest_.front())) return 0;
    const char sign = rest_.front();
    rest_.remove_prefix(1);
    return sign;
  }

  void sum() {
    product();
    while (const char sign = take("+-")) {
      product();
      expression_.terms_.push_back({sign});
    }
  }

  void product() {
    operand();
    while (const char sign = take("*/")) {
      operand();
      expression_.terms_.push_back({sign});
    }
  }

  void operand() {
    if (take("(") != 0) {
      sum();
      if (take(")") == 0) fail("a closing parenthesis is missing");
      return;
    }
    int64_t number = 0;
    if (const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number); error == std::errc()) {
      rest_ = {end, rest_.end()};
      return expression_.terms_.push_back({'0', std::clamp(number, -largest, largest)});
    }
    const auto in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    const std::string_view name(rest_.begin(), std::ranges::find_if_not(rest_, in_name));
    if (name.empty()) fail("a size or a number was expected");
    rest_.remove_prefix(name.size());
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end()) {
      fail(fmt::format("{:.60} is not a size that is declared before it; {}", name,
                       suggestion(name, std::vector<std::string_view>(names_.begin(), names_.end()))));
    }
    expression_.terms_.push_back({'a', found - names_.begin()});
    expression_.sizes_.push_back(found - names_.begin());
  }

  Expression& expression_;
  const std::vector<std::string>& names_;
  std::string_view rest_;
};

Expression::Expression(std::string text, const std::vector<std::string>& size_names)
    : text_(std::move(text)) {
  Parser(*this, size_names).parse();
}

int64_t Expression::operator()(const Sizes& sizes) const {
  std::array<int64_t, longest_expression / 2 + 1> stack;
  std::size_t depth = 0;
  for (const auto& [kind, value] : terms_) {
    if (kind == '0' || kind == 'a') {
      stack[depth++] = kind == '0' ? value : sizes[value];
    } else {
      --depth;
      stack[depth - 1] = arithmetic(kind, stack[depth - 1], stack[depth]);
    }
  }
  return stack[0];
}

bool Expression::mentions(std::size_t size) const { return contains(sizes_, size); }

std::optional<std::size_t> Expression::as_size() const {
  return terms_.size() == 1 && !sizes_.empty() ? std::optional(sizes_[0]) : std::nullopt;
}

}  // namespace warpsift::schema
