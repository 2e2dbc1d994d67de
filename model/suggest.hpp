#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warpsift {

/// The end of an error message about an unknown `word`: `did you mean "x"?` if one of `known` is close, and
/// otherwise the whole list.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace warpsift
