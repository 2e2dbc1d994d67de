// The pieces of source text that the C++ and the Python repro share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/detail.hpp"
#include "reports/repro/repro.hpp"

namespace warpsift::repro {

enum class Language { cpp, python };

/// A string literal that holds exactly these bytes.
std::string quoted(std::string_view text, Language language);

/// Turns text into line comments, in such a way that no text can break out of them.
std::string commented(const std::string& text, Language language);

/// The helper functions that `calls` uses. Each is a template file in the language's folder helpers/, and has
/// the function's name.
std::string helpers_for(const std::string& calls, Language language);

/// Describes the finding, for the comment at the top of the file.
std::string story(const Repro& repro);

/// Whether the assertion is that the memory around the tensors is as it was.
bool checks_guards(const Repro& repro);

/// The variable that holds an argument of the call of that number.
std::string variable(const Repro& repro, std::size_t call, const std::string& argument);

/// The contents of an input.
struct Contents {
  enum class Form {
    list,    ///< `items` are all its elements.
    sparse,  ///< All are `usual`, but for `items` at `places`.
    file
  };

  Form form = Form::list;
  bool bits = false;  ///< The texts are bit patterns, since decimal numbers would not be exact.
  int64_t count = 0;
  std::string usual;
  std::vector<std::string> items;
  std::vector<int64_t> places;
};

/// Chooses how to write an input. `narrow_as_bits` is for a language that has no 16-bit floats.
Contents contents_of(const RecordedArgument& argument, bool narrow_as_bits);

/// The value of a host number.
std::string scalar_text(const RecordedArgument& argument);

/// Items with commas between: on one line if they are few, or else a row of the tensor to a line.
std::string listed(const std::vector<std::string>& items, const Shape& shape, std::string_view indent);

/// A condition, tied to the tensor that it is about.
struct Assertion {
  const Condition& condition;
  const RecordedArgument& argument;
  std::string tensor;  ///< Its variable.
  Shape index;
};
Assertion assertion_of(const Repro& repro, const Condition& condition);

/// An expression that tests whether `value` is one of the condition's values.
std::string match_text(const Assertion& assertion, const std::string& value, Language language);
/// An expression that tests whether `count`, the number of matching elements, is in the condition's range.
std::string count_text(const Condition& condition, const std::string& count, Language language);

}  // namespace warpsift::repro
