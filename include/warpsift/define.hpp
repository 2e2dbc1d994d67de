// Defines an op in C++. The classes only build its schema, which warpsift checks when it loads the plugin.
//
//   Op doubling() {
//     return Op("my.double", [](Reference& call) { ... })
//         .size(Size("tokens")).size(Size("hidden"))
//         .input("x", Floats({"tokens", "hidden"}))
//         .output("out", Floats({"tokens", "hidden"}));
//   }
//   WARPSIFT_PLUGIN({"mine", doubling(), "{}", launch})
//
// docs/reference/schemas.md explains every method, under the key of the same name.
#pragma once

#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <utility>
#include <vector>
#include <warpsift/reference.hpp>

namespace warpsift::define {
namespace detail {

inline std::string quoted(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    std::array<char, 8> escaped{letter};
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ')
      std::snprintf(escaped.data(), escaped.size(), "\\u%04x", letter);
    json += escaped.data();
  }
  return json + '"';
}

inline std::string json(const std::string& text) { return quoted(text); }
inline std::string json(double number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), std::isfinite(number) ? "%.17g" : "\"%g\"", number);
  return digits.data();
}
template <class T>
std::string json(const std::vector<T>& items) {
  std::string list;
  for (const T& item : items) list.append(list.empty() ? "" : ",").append(json(item));
  return '[' + list + ']';
}

/// The members of a JSON object, which the methods of `Self` add one at a time.
template <class Self>
class Keys {
 public:
  const std::string& members() const { return members_; }

 protected:
  Self flag(const char* key) const { return raw(key, "true"); }
  template <class T>
  Self set(const char* key, const T& value) const {
    return raw(key, json(value));
  }
  Self raw(const char* key, const std::string& value) const {
    Self more = static_cast<const Self&>(*this);
    more.members_ += std::string(members_.empty() ? "" : ",") + quoted(key) + ':' + value;
    return more;
  }

 private:
  std::string members_;
};

}  // namespace detail

/// Integer arithmetic on sizes, such as "tokens", "2 * hidden" or "64".
using Expression = std::string;
using Shape = std::vector<Expression>;

class Size : public detail::Keys<Size> {
 public:
  explicit Size(const std::string& name) { *this = set("name", name); }

  Size min(const Expression& least) const { return set("min", least); }
  Size max(const Expression& most) const { return set("max", most); }
  Size multiple_of(int step) const { return set("multiple_of", step); }
  Size values(const std::vector<int>& only) const { return set("values", only); }
  Size typical(const std::vector<int>& real) const { return set("typical", real); }
  Size padded() const { return flag("padded"); }
};

/// The values of an argument. One of the functions below makes it, and the methods add options.
class Domain : public detail::Keys<Domain> {
 public:
  explicit Domain(const std::string& name) { *this = set("domain", name); }
  Domain(const std::string& name, const Shape& shape) : Domain(name) { *this = set("shape", shape); }

  Domain dtype(const std::string& name) const { return set("dtype", name); }
  Domain low(double least) const { return set("low", least); }
  Domain high(double most) const { return set("high", most); }
  Domain high(const Expression& most) const { return set("high", most); }
  Domain typical(const std::vector<double>& real) const { return set("typical", real); }
  Domain masks() const { return flag("masks"); }
  Domain neutral(double value) const { return set("neutral", value); }
  Domain pages(const std::string& table) const { return set("pages", table); }
  Domain below(const Expression& end) const { return set("below", end); }
  /// `among` is "all" or "row".
  Domain distinct(const std::string& among = "all") const { return set("distinct", among); }
  Domain apart_from(const std::string& other) const { return set("apart_from", other); }
  Domain sentinel(int value) const { return set("sentinel", value); }
  Domain total(const Expression& things) const { return set("total", things); }
  Domain never_empty() const { return raw("empty", "false"); }
  Domain min(int least) const { return set("min", least); }
  Domain max(const Expression& most) const { return set("max", most); }
  Domain unit(const Expression& size) const { return set("unit", size); }
  Domain covers(const std::string& offsets) const { return set("covers", offsets); }
  Domain lengths(const std::string& argument) const { return set("lengths", argument); }
  Domain page_size(const Expression& slots) const { return set("page_size", slots); }
  Domain value(const Expression& size) const { return set("value", size); }

  Domain optional() const { return flag("optional"); }
  Domain with(const std::string& other) const { return set("with", other); }
  Domain otherwise_equal(const std::string& one, const std::string& other) const {
    return set("otherwise_equal", Shape{one, other});
  }
  Domain contiguous() const { return flag("contiguous"); }
  Domain strides_of(const std::string& other) const { return set("strides_of", other); }
  Domain exact() const { return flag("exact"); }
  Domain given() const { return flag("given"); }
  Domain padding(double fill) const { return set("padding", fill); }
};

// NOLINTBEGIN(readability-identifier-naming): these have the names of the Python classes.
inline Domain Floats(const Shape& shape) { return {"floats", shape}; }
inline Domain Quantized(const Shape& shape) { return Floats(shape).dtype("float8_e4m3fn"); }
inline Domain Integers(const Shape& shape) { return {"integers", shape}; }
inline Domain Indices(const Shape& shape, const Expression& below) { return Integers(shape).below(below); }
inline Domain BitMask(const Shape& shape) { return {"bit_mask", shape}; }
inline Domain Offsets(const Expression& segments, const Expression& total) {
  return Domain("offsets", {segments}).total(total);
}
inline Domain Lengths(const Expression& count, const Expression& max) {
  return Domain("lengths", {count}).max(max);
}
inline Domain PageTable(const Shape& shape, const Expression& below) {
  return Domain("page_table", shape).below(below);
}
inline Domain Count(const Expression& padded_size) { return {"count", {padded_size}}; }
inline Domain Number(double low, double high) { return Domain("number").low(low).high(high); }
inline Domain Integer(int low, const Expression& high) { return Domain("integer").low(low).high(high); }
inline Domain Flag() { return Integer(0, "1"); }
inline Domain ValueOf(const Expression& size) { return Domain("size").value(size); }
// NOLINTEND(readability-identifier-naming)

/// A schema and its reference. An argument may name only the sizes and the arguments that come before it.
class Op {
 public:
  Op(std::string name, std::function<void(Reference&)> reference)
      : name_(std::move(name)), reference_(std::move(reference)) {}

  Op& summary(const std::string& text) { return key("summary", detail::json(text)); }
  Op& work(const Expression& steps) { return key("work", detail::json(steps)); }
  Op& one_of(const std::vector<std::string>& arguments) { return key("one_of", detail::json(arguments)); }
  Op& size(const Size& size) { return add(sizes_, size.members()); }
  Op& input(const std::string& name, const Domain& domain, const std::string& meaning = "") {
    return argument(name, "input", domain, meaning);
  }
  Op& in_place(const std::string& name, const Domain& domain, const std::string& meaning = "") {
    return argument(name, "in_out", domain, meaning);
  }
  Op& output(const std::string& name, const Domain& domain, const std::string& meaning = "") {
    return argument(name, "output", domain, meaning);
  }
  /// A contract key that the reference reads with `says`. The first value is the default, and the others
  /// each promise more than it does.
  Op& rule(const std::string& name, const std::vector<std::string>& values, const std::string& meaning) {
    return add(rules_, "\"name\":" + detail::json(name) + ",\"values\":" + detail::json(values) +
                           ",\"meaning\":" + detail::json(meaning));
  }

  const std::string& name() const { return name_; }
  std::string schema() const {
    return "{\"name\":" + detail::json(name_) + keys_ + ",\"sizes\":[" + sizes_ + "],\"arguments\":[" +
           arguments_ + "],\"rules\":[" + rules_ + "]}";
  }
  /// Answers the verb "reference".
  void operator()(const warpsift_call& call) const {
    Reference run(call);
    reference_(run);
  }

 private:
  Op& key(const char* name, const std::string& value) {
    keys_ += ',' + detail::quoted(name) + ':' + value;
    return *this;
  }
  Op& add(std::string& list, const std::string& members) {
    list += (list.empty() ? "{" : ",{") + members + '}';
    return *this;
  }
  Op& argument(const std::string& name, const char* role, const Domain& domain, const std::string& meaning) {
    return add(arguments_, "\"name\":" + detail::json(name) + ",\"role\":" + detail::quoted(role) + ',' +
                               domain.members() +
                               (meaning.empty() ? "" : ",\"meaning\":" + detail::json(meaning)));
  }

  std::string name_;
  std::function<void(Reference&)> reference_;
  std::string keys_;
  std::string sizes_;
  std::string arguments_;
  std::string rules_;
};

}  // namespace warpsift::define
