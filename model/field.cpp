#include "model/field.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <limits>

#include "model/errors.hpp"
#include "model/json.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

/// Tools that hold every JSON number in a double, such as jq, round integers beyond this.
constexpr int64_t largest_exact_integer = int64_t{1} << 53;

/// The number that all of `text` spells.
template <class T>
std::optional<T> number_in(const std::string& text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class T>
std::optional<T> integer_in(const Json& json) {
  if (json.is_string()) return number_in<T>(json.get_ref<const std::string&>());
  if (json.is_number_unsigned()) {
    if (std::in_range<T>(json.get<uint64_t>())) return json.get<T>();
  } else if (json.is_number_integer()) {
    if (std::in_range<T>(json.get<int64_t>())) return json.get<T>();
  } else if (json.is_number_float()) {
    const auto value = json.get<double>();
    if (std::abs(value) < largest_exact_integer && value == std::floor(value)) {
      return integer_in<T>(static_cast<int64_t>(value));
    }
  }
  return std::nullopt;
}

template <class T>
Json integer_json(T value) {
  const bool exact =
      std::cmp_less(value, largest_exact_integer) && std::cmp_greater(value, -largest_exact_integer);
  return exact ? Json(value) : Json(std::to_string(value));
}

Json number_json(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (value == 0 && std::signbit(value)) return "-0";
  if (std::abs(value) < 1e9 && value == std::floor(value)) return static_cast<int64_t>(value);
  return value;
}

}  // namespace

void Field::read(const Json& json, std::string_view source, const std::function<void(Field&)>& visit) {
  Field root(&json, nullptr, nullptr, source);
  visit(root);
}

Json Field::write(const std::function<void(Field&)>& visit) {
  Json json;
  Field root(nullptr, &json, nullptr, "");
  visit(root);
  return json;
}

void Field::validate(const std::function<void(Field&)>& visit) {
  Field root(nullptr, nullptr, nullptr, "");
  visit(root);
}

bool Field::member(std::string_view key, const std::function<void(Field&)>& visit) {
  if (!reading()) {
    Field child(nullptr, validating() ? nullptr : &(*output_)[std::string(key)], this, key);
    visit(child);
    return true;
  }
  known_keys_.push_back(key);
  const auto found = input_->find(std::string(key));
  if (found == input_->end()) return false;
  Field child(&*found, nullptr, this, key);
  visit(child);
  return true;
}

void Field::object(const std::function<void()>& visit) {
  if (!reading()) {
    if (!validating()) *output_ = Json::object();
    visit();
    return;
  }
  if (!input_->is_object()) mismatch("an object");
  visit();
  for (const std::string& key : keys()) {
    if (!contains(known_keys_, key)) fail(key, "unknown key; " + suggestion(key, known_keys_));
  }
}

std::vector<std::string> Field::keys() const {
  std::vector<std::string> keys;
  if (!reading()) return keys;
  for (auto item = input_->begin(); item != input_->end(); ++item) keys.push_back(item.key());
  return keys;
}

std::size_t Field::array_size(std::size_t when_writing) {
  if (!reading()) return when_writing;
  if (!input_->is_array()) mismatch("a list");
  return input_->size();
}

void Field::elements(std::size_t count, const std::function<void(Field&, std::size_t)>& visit) {
  if (output_ != nullptr) *output_ = Json::array_t(count);
  for (std::size_t i = 0; i < count; ++i) {
    Field child(reading() ? &(*input_)[i] : nullptr, output_ != nullptr ? &(*output_)[i] : nullptr, this, "",
                i);
    visit(child, i);
  }
}

void Field::bind(bool& value) {
  if (validating()) return;
  if (!reading()) {
    *output_ = value;
    return;
  }
  if (!input_->is_boolean()) mismatch("true or false");
  value = input_->get<bool>();
}

void Field::bind(int64_t& value) {
  if (validating()) return;
  if (!reading()) {
    *output_ = integer_json(value);
    return;
  }
  const auto found = integer_in<int64_t>(*input_);
  if (!found) mismatch("a whole number of at most 64 bits");
  value = *found;
}

void Field::bind(uint64_t& value) {
  if (validating()) return;
  if (!reading()) {
    *output_ = integer_json(value);
    return;
  }
  const auto found = integer_in<uint64_t>(*input_);
  if (!found) mismatch("a whole number from 0 to 2^64 - 1");
  value = *found;
}

void Field::bind(double& value) {
  if (validating()) return;
  if (!reading()) {
    *output_ = number_json(value);
  } else if (input_->is_number()) {
    value = input_->get<double>();
  } else {
    const auto found = input_->is_string() ? number_in<double>(input_->get<std::string>()) : std::nullopt;
    if (!found) mismatch(R"(a number, "nan", "inf", "-inf" or "-0")");
    value = *found;
  }
}

void Field::bind(float& value) {
  if (validating()) return;
  double wide = value;
  if (!reading()) {
    // The float's shortest decimal reads better than all the digits of its double, where it comes back the
    // same.
    const double shortest = *number_in<double>(fmt::format("{}", value));
    if (static_cast<float>(shortest) == value) wide = shortest;
  }
  bind(wide);
  if (!reading()) return;
  value = static_cast<float>(wide);
  if (std::isinf(value) && !std::isinf(wide)) mismatch("a number that float32 can hold");
}

void Field::bind(std::string& value) {
  if (validating()) return;
  if (!reading()) {
    *output_ = value;
    return;
  }
  if (!input_->is_string()) mismatch("a string");
  value = input_->get<std::string>();
}

void Field::bind(Json& value) {
  if (validating()) return;
  if (reading()) {
    value = *input_;
  } else {
    *output_ = value;
  }
}

void Field::check_range(std::string_view key, int64_t value, int64_t low, int64_t high) const {
  if (value < low || value > high) fail(key, fmt::format("must be from {} to {}, not {}", low, high, value));
}

void Field::check_choice(std::string_view key, std::string_view value,
                         std::span<const std::string_view> allowed) const {
  if (!contains(allowed, value))
    fail(key, fmt::format("\"{:.60}\" is unknown; {}", value, suggestion(value, allowed)));
}

std::string Field::path() const {
  if (parent_ == nullptr) return "";
  const std::string above = parent_->path();
  if (key_.empty()) return fmt::format("{}[{}]", above, index_);
  return fmt::format("{}{}{}", above, above.empty() ? "" : ".", key_);
}

void Field::fail(std::string_view key, std::string_view cause) const {
  const Field* root = this;
  while (root->parent_ != nullptr) root = root->parent_;
  const std::string place = key.empty() ? path() : Field(nullptr, nullptr, this, key).path();
  const auto label = [](std::string_view text) { return text.empty() ? "" : fmt::format("{:.400}: ", text); };
  throw InputError(fmt::format("{}{}{}", label(root->key_), label(place), cause));
}

void Field::mismatch(std::string_view wanted) const {
  const std::string found =
      input_->is_structured() ? (input_->is_array() ? "a list" : "an object") : compact_text(*input_);
  fail("", fmt::format("must be {}, not {:.60}", wanted, found));
}

}  // namespace warpsift
