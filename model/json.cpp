#include "model/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

constexpr int deepest_nesting = 32;
constexpr std::size_t most_keys = 4096;
constexpr int most_values = 1 << 23;
constexpr int most_containers = 1 << 20;
constexpr std::size_t line_width = 100;

/// Rejects documents that the parser would accept but that are unsafe: nesting that overflows the stack, so
/// many values that they would take gigabytes, and a repeated key, which loses a value.
class Strictness : public nlohmann::json_sax<Json> {
 public:
  explicit Strictness(std::string_view source) : source_(source) {}

  bool start_object(std::size_t) override { return enter(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& key) override {
    if (!keys_.back().insert(key).second)
      refuse(fmt::format("the key \"{:.60}\" appears twice in one object", key));
    if (keys_.back().size() > most_keys) refuse(fmt::format("an object has more than {} keys", most_keys));
    return true;
  }
  bool parse_error(std::size_t, const std::string&, const Json::exception& error) override {
    const std::string_view what = error.what();
    refuse(fmt::format("not JSON: {:.300}", what.substr(what.find("] ") + 2)));
  }

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(int64_t) override { return count(); }
  bool number_unsigned(uint64_t) override { return count(); }
  bool number_float(double, const std::string&) override { return count(); }
  bool string(std::string&) override { return count(); }
  bool binary(Json::binary_t&) override { return count(); }

 private:
  bool count() {
    if (++values_ > most_values) refuse(fmt::format("holds more than {} values", most_values));
    return true;
  }
  bool enter() {
    if (++containers_ > most_containers)
      refuse(fmt::format("holds more than {} lists and objects", most_containers));
    keys_.emplace_back();
    if (keys_.size() > deepest_nesting) refuse(fmt::format("nested more than {} deep", deepest_nesting));
    return true;
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }
  [[noreturn]] void refuse(std::string_view cause) const {
    throw InputError(fmt::format("{}: {}", source_, cause));
  }

  std::string_view source_;
  std::vector<std::set<std::string>> keys_;
  int values_ = 0;
  int containers_ = 0;
};

/// A value on one line, with a space after each comma and colon.
std::string spaced_text(const Json& json) {
  if (!json.is_structured()) return compact_text(json);
  std::string text;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (!text.empty()) text += ", ";
    if (json.is_object()) text += compact_text(item.key()) + ": ";
    text += spaced_text(*item);
  }
  return json.is_object() ? "{" + text + "}" : "[" + text + "]";
}

/// Whether some string in the value is longer than a line. A case may hold hundreds of megabytes of those.
bool has_long_string(const Json& json) {
  if (json.is_string()) return json.get_ref<const std::string&>().size() > line_width;
  return json.is_structured() && std::any_of(json.begin(), json.end(), has_long_string);
}

void append_readable(std::string& text, const Json& json, std::size_t indent) {
  const bool flat_list =
      json.is_array() && std::none_of(json.begin(), json.end(), [](const Json& item) {
        return item.is_structured() || (item.is_string() && item.get<std::string>().size() > 20);
      });
  if (!json.is_structured() || flat_list ||
      (indent > 0 && !has_long_string(json) && indent + spaced_text(json).size() <= line_width)) {
    text += spaced_text(json);
    return;
  }
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text += fmt::format("{}\n{:{}}", item == json.begin() ? "" : ",", "", indent + 2);
    if (json.is_object()) text += compact_text(item.key()) + ": ";
    append_readable(text, *item, indent + 2);
  }
  text += '\n' + std::string(indent, ' ') + (json.is_object() ? '}' : ']');
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  Strictness strictness(source);
  Json::sax_parse(text, &strictness);
  return Json::parse(text);
}

Json read_json(const std::filesystem::path& file) { return parse_json(read_file(file), file.string()); }

std::string compact_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string readable_text(const Json& json) {
  std::string text;
  append_readable(text, json, 0);
  text += '\n';
  return text;
}

}  // namespace warpsift
