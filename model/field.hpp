#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "model/names.hpp"

namespace warpsift {

using Json = nlohmann::ordered_json;

/// One place in a JSON document that is being read into a typed value, or written from one.
///
/// A struct lists its fields once, in `void fields(Field&)`, and that serves reading, writing and validation.
/// Errors are InputErrors that give the field's path. An unknown key is one.
///
/// Values may be bool, int64_t, uint64_t (a seed; a string once a double would round it), float and double
/// ("nan", "inf", "-inf" and "-0" as strings), std::string, a NamedEnum, a struct with `fields`, and a
/// vector, optional or string-keyed map of any of these.
class Field {
 public:
  /// Reads `json` through `visit`. Every error message begins with `source`.
  static void read(const Json& json, std::string_view source, const std::function<void(Field&)>& visit);
  /// Builds a document through `visit`.
  static Json write(const std::function<void(Field&)>& visit);
  /// Throws what `write` would throw, without the cost of a document.
  static void validate(const std::function<void(Field&)>& visit);

  bool reading() const { return input_ != nullptr; }

  /// Binds a key that must be present.
  template <class T>
  void required(std::string_view key, T& value) {
    check(member(key, [&](Field& field) { field.bind(value); }), key, "is missing");
  }

  /// Binds a key that is not written when it holds `fallback`. The fallback is therefore part of the file
  /// format.
  template <class T>
  void optional(std::string_view key, T& value, const std::type_identity_t<T>& fallback = {}) {
    if (!reading() && same(value, fallback)) return;
    if (!member(key, [&](Field& field) { field.bind(value); })) value = fallback;
  }

  /// Binds a key that is always written. If a document lacks it, `value` keeps what it held.
  template <class T>
  void setting(std::string_view key, T& value) {
    member(key, [&](Field& field) { field.bind(value); });
  }

  /// Visits the value at `key`; false if a document being read lacks it.
  bool member(std::string_view key, const std::function<void(Field&)>& visit);

  /// Throws "KEY: CAUSE" unless `holds`. Also checked when writing, so an invalid value never leaves a
  /// process.
  void check(bool holds, std::string_view key, std::string_view cause) const {
    if (!holds) fail(key, cause);
  }
  /// Throws unless `value` is within `low`..`high`.
  void check_range(std::string_view key, int64_t value, int64_t low, int64_t high) const;
  /// Throws unless `value` is one of `allowed`.
  void check_choice(std::string_view key, std::string_view value,
                    std::span<const std::string_view> allowed) const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

  /// Reads or writes the value at this very place.
  void bind(bool& value);
  void bind(int64_t& value);
  void bind(uint64_t& value);
  void bind(float& value);
  void bind(double& value);
  void bind(std::string& value);
  void bind(Json& value);

  template <NamedEnum E>
  void bind(E& value) {
    if (validating()) return;
    std::string name(name_of(value));
    bind(name);
    check_choice("", name, enum_names<E>);
    value = *value_named<E>(name);
  }

  template <class T>
  auto bind(T& value) -> decltype(value.fields(*this)) {
    object([&] { value.fields(*this); });
  }

  template <class T>
  void bind(std::optional<T>& value) {
    if (!value) value.emplace();
    bind(*value);
  }

  template <class T>
  void bind(std::vector<T>& values) {
    bind_each(values, [](Field& field, T& value) { field.bind(value); });
  }

  /// Treats this place as a list whose items `visit(field, item)` binds.
  template <class T, class Visit>
  void bind_each(std::vector<T>& values, const Visit& visit) {
    // The vector grows one valid item at a time, so a long list of junk cannot make it allocate as many
    // structs.
    const std::size_t count = array_size(values.size());
    if (count < values.size()) values.resize(count);
    elements(count, [&](Field& field, std::size_t i) {
      if (i == values.size()) values.emplace_back();
      visit(field, values[i]);
    });
  }

  template <class T>
  void bind(std::map<std::string, T>& values) {
    object([&] {
      for (const std::string& key : keys()) values[key];
      for (auto& [key, value] : values) setting(key, value);
    });
  }

  /// Treats this place as an object whose keys `visit` lists.
  void object(const std::function<void()>& visit);

 private:
  Field(const Json* input, Json* output, const Field* parent, std::string_view key, std::size_t index = 0)
      : input_(input), output_(output), parent_(parent), key_(key), index_(index) {}

  bool validating() const { return input_ == nullptr && output_ == nullptr; }

  template <class T>
  static bool same(const T& a, const T& b) {
    if constexpr (std::is_floating_point_v<T>) {
      return a == b && __builtin_signbit(a) == __builtin_signbit(b);
    } else if constexpr (requires { a.has_value(); }) {
      return !a.has_value() && !b.has_value();
    } else if constexpr (requires { a.empty(); }) {
      return a.empty() && b.empty();
    } else {
      return a == b;
    }
  }

  std::size_t array_size(std::size_t when_writing);
  void elements(std::size_t count, const std::function<void(Field&, std::size_t)>& visit);
  std::vector<std::string> keys() const;
  std::string path() const;
  [[noreturn]] void mismatch(std::string_view wanted) const;

  const Json* input_;
  Json* output_;
  const Field* parent_;
  std::string_view key_;  // At the root, the name of the source. Empty for an array element.
  std::size_t index_;
  std::vector<std::string_view> known_keys_;
};

}  // namespace warpsift
