#include "reports/markup.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <sstream>

#include "reports/text.hpp"

namespace warpsift {
namespace {

/// XML has no way to hold control characters, U+FFFE or U+FFFF.
std::string legal(std::string_view text) {
  std::string safe = printable(text);
  for (const char* illegal : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) boost::replace_all(safe, illegal, "\uFFFD");
  return safe;
}

std::string saved(const pugi::xml_document& document, unsigned flags) {
  std::ostringstream text;
  document.save(text, "  ", flags, pugi::encoding_utf8);
  return text.str();
}

}  // namespace

Element Element::add(const char* tag, std::string_view text) const {
  pugi::xml_node child = pugi::xml_node(node_).append_child(tag);
  if (!text.empty()) child.text().set(legal(text).c_str());
  return Element(child);
}

Element Element::set(const char* name, std::string_view value) const {
  pugi::xml_node(node_).append_attribute(name).set_value(legal(value).c_str());
  return *this;
}

Element Element::set(const char* name, double value) const {
  pugi::xml_node(node_).append_attribute(name).set_value(value, 9);
  return *this;
}

std::string Markup::xml() const { return saved(document_, pugi::format_indent); }

std::string Markup::html() const {
  return saved(document_,
               pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
}

}  // namespace warpsift
