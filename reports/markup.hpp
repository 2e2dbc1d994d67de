// Builds XML and HTML as a tree, so that no text can become markup.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace warpsift {

/// A handle on an element of a Markup.
class Element {
 public:
  explicit Element(pugi::xml_node node) : node_(node) {}

  /// Appends a child, and returns the child.
  Element add(const char* tag, std::string_view text = "") const;
  /// Sets an attribute, and returns this element.
  Element set(const char* name, std::string_view value) const;
  Element set(const char* name, double value) const;
  Element styled(std::string_view classes) const { return set("class", classes); }

 private:
  pugi::xml_node node_;
};

class Markup {
 public:
  Element root() const { return Element(document_); }
  std::string xml() const;
  /// Without a doctype. HTML's void elements, such as `br`, cannot be written.
  std::string html() const;

 private:
  pugi::xml_document document_;
};

}  // namespace warpsift
