// The names of enum values in files and messages. Define such an enum with BOOST_DEFINE_ENUM_CLASS.
#pragma once

#include <algorithm>
#include <array>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <cstddef>
#include <optional>
#include <string_view>

namespace warpsift {

/// An enum that BOOST_DEFINE_ENUM_CLASS defines, so its values count from 0.
template <class E>
concept NamedEnum = boost::describe::has_describe_enumerators<E>::value;

namespace names_detail {

constexpr std::string_view without_last_underscore(std::string_view identifier) {
  return identifier.substr(0, identifier.size() - (identifier.back() == '_' ? 1 : 0));
}

template <template <class...> class List, class... Enumerators>
constexpr std::array<std::string_view, sizeof...(Enumerators)> names_in(List<Enumerators...> /*list*/) {
  return {without_last_underscore(Enumerators::name)...};
}

}  // namespace names_detail

/// The names of an enum's values, in order. Each is the value's identifier without a trailing underscore, so
/// that a name can be a C++ keyword: `Status::new_` is "new". Saved files hold these names, so renaming a
/// value changes the file format.
template <NamedEnum E>
inline constexpr auto enum_names = names_detail::names_in(boost::describe::describe_enumerators<E>{});

/// The name of an enum value in files and messages.
template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return enum_names<E>[static_cast<std::size_t>(value)];
}

/// The enum value of that name, if there is one.
template <NamedEnum E>
constexpr std::optional<E> value_named(std::string_view name) {
  const auto found = std::find(enum_names<E>.begin(), enum_names<E>.end(), name);
  if (found == enum_names<E>.end()) return std::nullopt;
  return static_cast<E>(found - enum_names<E>.begin());
}

/// Whether `range` holds `value`.
template <class Range, class Value>
constexpr bool contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

}  // namespace warpsift
