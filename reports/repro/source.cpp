#include "reports/repro/source.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "model/errors.hpp"
#include "reports/templates.hpp"
#include "reports/text.hpp"
#include "reports/wording.hpp"

namespace warpsift::repro {
namespace {

using fmt::format;

constexpr int64_t most_literal = 1024;
constexpr int64_t most_exceptions = 64;
constexpr std::size_t comment_width = 104;

/// Both languages define `inf` and `nan`.
template <class Number>
std::string number_text(Number value) {
  if (std::isnan(value)) return "nan";
  const std::string text = fmt::to_string(value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

/// The text of an element, unless parsing it would give other bits.
std::optional<std::string> exact_text(DType dtype, uint64_t bits) {
  const Layout one{dtype};
  const Tensor element(one, reinterpret_cast<std::byte*>(&bits));
  if (is_integer(dtype))
    return element.integer() == INT64_MIN ? std::nullopt : std::optional(fmt::to_string(element.integer()));
  if (dtype == DType::float64) return number_text(element.number());
  const std::string text = number_text(static_cast<float>(element.number()));
  uint64_t parsed = 0;
  Tensor(one, reinterpret_cast<std::byte*>(&parsed)).set_number({}, std::strtod(text.c_str(), nullptr));
  return parsed == bits ? std::optional(text) : std::nullopt;
}

std::vector<uint64_t> bits_in(const RecordedArgument& argument) {
  std::vector<uint64_t> all;
  const auto* const bytes = reinterpret_cast<const std::byte*>(argument.elements.data());
  for (std::size_t at = 0; at < argument.elements.size(); at += size_of(argument.layout.dtype))
    all.push_back(bits_of(argument.layout.dtype, bytes + at));
  return all;
}

/// The value that more than half have, if one does (Boyer and Moore's vote).
uint64_t majority(const std::vector<uint64_t>& values) {
  uint64_t leader = 0;
  int64_t lead = 0;
  for (const uint64_t value : values) {
    if (lead == 0) leader = value;
    lead += value == leader ? 1 : -1;
  }
  return leader;
}

std::string range_text(const std::string& low, const std::string& value, const std::string& high,
                       Language language) {
  if (low == high) return format("{} == {}", value, low);
  return language == Language::python ? format("{} <= {} <= {}", low, value, high)
                                      : format("({0} <= {1} && {1} <= {2})", low, value, high);
}

/// Whether the code calls a free function, or a function template, of that name.
bool calls_function(const std::string& code, const std::string& name) {
  for (std::size_t at = code.find(name, 1); at != std::string::npos; at = code.find(name, at + 1)) {
    const auto before = static_cast<unsigned char>(code[at - 1]);
    const char after = code[at + name.size()];
    if (std::isalnum(before) == 0 && before != '_' && before != '.' && (after == '(' || after == '<'))
      return true;
  }
  return false;
}

}  // namespace

std::string quoted(std::string_view text, Language language) {
  std::string literal;
  bool ascii = true;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    ascii = ascii && code < 0x80;
    const bool plain = code >= 0x20 && code < 0x7F && !contains(std::string_view("\"\\?"), letter);
    literal += plain ? std::string(1, letter) : format("\\{:03o}", code);
  }
  return language == Language::python && !ascii ? format("b\"{}\".decode()", literal)
                                                : format("\"{}\"", literal);
}

std::string commented(const std::string& text, Language language) {
  std::string comments;
  std::istringstream lines(printable(text));
  for (std::string rest; std::getline(lines, rest);) {
    do {
      const std::size_t space =
          rest.size() > comment_width ? rest.rfind(' ', comment_width) : std::string::npos;
      const bool wraps = space != std::string::npos && space > comment_width / 2 && !rest.starts_with("  ");
      std::string line = rest.substr(0, wraps ? space : rest.size());
      rest.erase(0, line.size() + 1);
      line.erase(line.find_last_not_of(" \t") + 1);
      // In C++ these would join the next line to the comment.
      if (line.ends_with('\\') || line.ends_with("?\?/")) line += '.';
      comments += format("{}{}{}\n", language == Language::cpp ? "//" : "#", line.empty() ? "" : " ", line);
    } while (!rest.empty());
  }
  return comments;
}

std::string helpers_for(const std::string& calls, Language language) {
  const bool cpp = language == Language::cpp;
  std::string text;
  for (const auto& [file, source] : template_files()) {
    if (file.starts_with(cpp ? "cpp/helpers/" : "python/helpers/") &&
        calls_function(calls, std::filesystem::path(file).stem())) {
      text += format("{}{}", cpp ? "\n" : "\n\n", source);
    }
  }
  return text;
}

std::string story(const Repro& repro) {
  const Failure& failure = repro.finding.failure;
  return format("{}\n{}\n\n{}Found by warpsift as {}, in {}.\n", kind({&repro.finding}), failure.summary,
                lines_of({{"Expected", failure.expected}, {"Actual", failure.actual}}), repro.finding.id,
                repro.found_on);
}

bool checks_guards(const Repro& repro) {
  return repro.finding.failure.check == Check::memory && !detail_of(repro.finding.failure).claim;
}

std::string variable(const Repro& repro, std::size_t call, const std::string& argument) {
  // A user's op may give an argument a name that either language, or the code around the calls, has taken.
  constexpr std::string_view taken =
      " Argument BUFFERS Call DEVICE DType EXPECT Mapping Path Plugin Role Sizes TARGET Tensor all "
      "allocate_view and array "
      "as assert "
      "attempt auto band bfloat16 bits bool break call capture captured case char class const continue count "
      "def default "
      "delete device do double else entry enum extern fill float float16 float32 float64 for from from_file "
      "global graph i if "
      "import in in_out inf input instance int int32 int64 is isnan lambda load long message nan need new "
      "not np "
      "on_device on_host operator or os output plugin prod pytest quit range register replay result return "
      "run "
      "scalar short signed size sizeof sparse static std store struct sum switch sys template tensor this "
      "torch uint8 "
      "union unsigned using void while with xp ";
  if (repro.calls.size() == 1 && taken.find(' ' + argument + ' ') != std::string_view::npos)
    return argument + '_';
  return repro.calls.size() == 1 ? argument : format("{}_{}", argument, call + 1);
}

Contents contents_of(const RecordedArgument& argument, bool narrow_as_bits) {
  const DType dtype = argument.layout.dtype;
  std::vector<uint64_t> values = bits_in(argument);
  Contents contents{.count = std::ssize(values)};
  const uint64_t usual = majority(values);
  const int64_t exceptions = contents.count - std::ranges::count(values, usual);
  if (contents.count > 16 && exceptions <= std::min(most_exceptions, contents.count / 4)) {
    contents.form = Contents::Form::sparse;
    for (int64_t place = 0; place < contents.count; ++place) {
      if (values[place] != usual) contents.places.push_back(place);
    }
    std::erase(values, usual);
    values.push_back(usual);
  } else if (contents.count > most_literal) {
    return {.form = Contents::Form::file, .bits = true, .count = contents.count};
  }

  contents.bits =
      (!is_integer(dtype) && size_of(dtype) <= (narrow_as_bits ? 2 : 1)) ||
      !std::ranges::all_of(values, [&](uint64_t bits) { return exact_text(dtype, bits).has_value(); });
  for (const uint64_t bits : values)
    contents.items.push_back(contents.bits ? format("0x{:0{}x}", bits, 2 * size_of(dtype))
                                           : *exact_text(dtype, bits));
  if (contents.form == Contents::Form::sparse) {
    contents.usual = contents.items.back();
    contents.items.pop_back();
  }
  return contents;
}

std::string scalar_text(const RecordedArgument& argument) {
  return exact_text(argument.layout.dtype, bits_in(argument).at(0)).value_or("-9223372036854775807 - 1");
}

std::string listed(const std::vector<std::string>& items, const Shape& shape, std::string_view indent) {
  const std::string line = fmt::to_string(fmt::join(items, ", "));
  if (line.size() <= 40) return line;
  const auto width =
      static_cast<std::size_t>(shape.size() > 1 && shape.back() > 1 && shape.back() <= 8 ? shape.back() : 8);
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i)
    text += format("{}{},", i % width == 0 ? format("\n{0}    ", indent) : " ", items[i]);
  return format("{}\n{}", text, indent);
}

Assertion assertion_of(const Repro& repro, const Condition& condition) {
  const std::size_t call = repro.calls.size() - 1 - condition.calls_back;
  const std::vector<RecordedArgument>& arguments = repro.calls.at(call).arguments;
  const auto argument = std::ranges::find(arguments, condition.tensor, &RecordedArgument::name);
  if (argument == arguments.end()) throw CannotRun(format("the recorded call has no {}", condition.tensor));
  Shape index = condition.index;
  index[0] += argument->skipped_rows;
  return {condition, *argument, variable(repro, call, condition.tensor), index};
}

std::string match_text(const Assertion& assertion, const std::string& value, Language language) {
  const Condition& condition = assertion.condition;
  const DType dtype = assertion.argument.layout.dtype;
  const bool python = language == Language::python;
  const auto text = [&](double bound) {
    if (condition.bits) return format("0x{:0{}x}", static_cast<uint64_t>(bound), 2 * size_of(dtype));
    return is_integer(dtype) && std::abs(bound) < 0x1p53 ? format("{:.0f}", bound) : number_text(bound);
  };
  std::vector<std::string> tests;
  for (const auto& [low, high] : condition.values) {
    tests.push_back(std::isnan(low) ? format("{}isnan({})", python ? "" : "std::", value)
                                    : range_text(text(low), value, text(high), language));
  }
  if (tests.size() == 1 && !condition.negated) return tests[0];
  if (tests.size() == 1 && condition.values[0].low == condition.values[0].high)
    return boost::replace_last_copy(tests[0], " == ", " != ");
  return format("{}({})",
                !condition.negated ? ""
                : python           ? "not "
                                   : "!",
                fmt::join(tests, python ? " or " : " || "));
}

std::string count_text(const Condition& condition, const std::string& count, Language language) {
  if (condition.fewest < condition.most && condition.fewest == 0)
    return format("{} <= {}", count, condition.most);
  if (condition.fewest < condition.most && condition.most == condition.length)
    return format("{} >= {}", count, condition.fewest);
  return range_text(fmt::to_string(condition.fewest), count, fmt::to_string(condition.most), language);
}

}  // namespace warpsift::repro
