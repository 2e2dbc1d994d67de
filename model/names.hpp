#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>

namespace warpsift {

/// An enum whose values count from 0 and have names: `constexpr auto names(E)` gives them as an array, in
/// order.
template <class E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) {
  names(value);
};

/// The name of an enum value in files and messages.
template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return names(value)[static_cast<std::size_t>(value)];
}

/// The enum value of that name, if there is one.
template <NamedEnum E>
constexpr std::optional<E> value_named(std::string_view name) {
  const auto all = names(E{});
  const auto found = std::find(all.begin(), all.end(), name);
  if (found == all.end()) return std::nullopt;
  return static_cast<E>(found - all.begin());
}

/// Whether `range` holds `value`.
template <class Range, class Value>
constexpr bool contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

}  // namespace warpsift
