#include "model/assignment.hpp"

#include <algorithm>
#include <sstream>

#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

Json value_of(const std::string& text, bool is_list, const std::string& source) {
  if (text.starts_with('[') || text.starts_with('{')) return parse_json(text, source);
  if (!is_list && !contains(text, ',')) return Json::accept(text) ? Json::parse(text) : Json(text);
  Json list = Json::array();
  std::istringstream items(text);
  for (std::string item; std::getline(items >> std::ws, item, ',');)
    list.push_back(value_of(item, false, source));
  return list;
}

}  // namespace

std::string top_key(const std::string& assignment) {
  return assignment.substr(0, assignment.find_first_of(".="));
}

void assign(Json& json, const std::string& assignment, const std::string& source) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos) throw InputError(source + ": must be KEY=VALUE");
  std::string path = "/" + assignment.substr(0, equals);
  std::ranges::replace(path, '.', '/');
  const std::string text = assignment.substr(equals + 1);
  try {
    const Json::json_pointer pointer(path);
    // Under a number, a pointer would grow a list up to it.
    if (!json.contains(pointer) && std::ranges::any_of(path, ::isdigit)) json.at(pointer);
    Json& place = json[pointer];
    place = place.is_string() ? Json(text)
                              : value_of(text, place.is_array() || path.ends_with("/values"), source);
  } catch (const Json::exception&) {
    throw InputError(source + ": there is no such key");
  }
}

}  // namespace warpsift
