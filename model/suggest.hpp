#pragma once

#include <span>
#include <string>
#include <string_view>

namespace warpsift {

/// The end of a complaint about `word`: `did you mean "x"?` if one of `known` is close, or else the whole
/// list.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace warpsift
