#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "model/field.hpp"

namespace warpsift {

/// The JSON of any value that a Field can bind.
template <class T>
Json json_of(const T& value) {
  // Writing only reads the value; `fields` is non-const because it also serves reading.
  return Field::write([&](Field& field) { field.bind(const_cast<T&>(value)); });
}

/// Reads the value that `json` holds. Every error message begins with `source`.
template <class T>
T parse_as(const Json& json, std::string_view source) {
  T value{};
  Field::read(json, source, [&](Field& field) { field.bind(value); });
  return value;
}

/// Parses JSON text, or throws an InputError that names `source` and the place.
Json parse_json(std::string_view text, std::string_view source);

/// Parses a JSON file.
Json read_json(const std::filesystem::path& file);

/// JSON on one line.
std::string compact_text(const Json& json);

/// JSON for people: indented, with lists of numbers kept on one line.
std::string readable_text(const Json& json);

}  // namespace warpsift
