// The domain "integers", which also serves for indices, and the domain "page_table".
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "generators/domains/expansion.hpp"
#include "generators/noise.hpp"
#include "model/names.hpp"

namespace warpsift::schema {
namespace {

BOOST_DEFINE_ENUM_CLASS(IntegerPattern, ascending, descending, shuffled, random, few, ends);

/// The scope within which values must be distinct.
BOOST_DEFINE_ENUM_CLASS(Distinct, none, row, all);

std::string product_text(std::span<const Expression> factors) {
  std::string text = "1";
  for (const Expression& factor : factors) text += fmt::format(" * ({})", factor.text());
  return factors.size() == 1 ? factors[0].text() : text;
}

class Integers : public Domain {
 public:
  std::string_view name() const override { return "integers"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    read_as_integers(field, argument);
    below_ = read_expression(field, "below", schema);
    std::optional<int64_t> high;
    field.optional("low", low_);
    field.optional("high", high);
    field.optional("distinct", distinct_);
    field.optional("sentinel", sentinel_);
    apart_from_ = read_link(field, "apart_from", schema, "integers");
    field.check(!below_ || !high, "high", "cannot stand beside below");
    field.check(below_ || high || argument.role == Role::output, "below", "an input needs below or high");
    if (argument.role == Role::output || argument.shape.empty()) return;

    const bool narrow = argument.dtype == DType::uint8;
    const int64_t most = narrow ? UINT8_MAX : argument.dtype == DType::int64 ? int64_t{1} << 50 : INT32_MAX;
    const int64_t least = narrow ? 0 : -most - 1;
    field.check_range("low", low_, least, most);
    if (high) field.check_range("high", *high, low_, most);
    if (sentinel_) field.check_range("sentinel", *sentinel_, least, most);
    end_ = high ? schema.parse(std::to_string(*high + 1)) : *below_;
    std::string needed = distinct_ == Distinct::none  ? "1"
                         : distinct_ == Distinct::row ? argument.shape.back().text()
                                                      : product_text(argument.shape);
    if (apart_from_) needed += " + " + product_text(schema.arguments[*apart_from_].shape);
    if (low_ != 0) needed += fmt::format(" + {}", low_);
    requirements_ = {{*end_, schema.parse(needed)}, {schema.parse(std::to_string(most + 1)), *end_}};
  }

  void require(const Contract* /*contract*/, std::vector<Requirement>& all) const override {
    all.insert(all.end(), requirements_.begin(), requirements_.end());
  }

  std::vector<RuleSpec> rules() const override {
    if (!sentinel_) return {};
    return {RuleSpec{"sentinel_ids",
                     {"allowed", "never"},
                     "allowed",
                     "Whether a real row may hold a sentinel, such as -1.",
                     true}
                .strongest_first()};
  }

  bool marks_padding(const Schema& schema, const Argument& argument) const override {
    return sentinel_ && !argument.is_result() && argument.shape[0].mentions(*schema.batch);
  }
  const Expression* indexed_range() const override { return below_ ? &*below_ : nullptr; }
  std::span<const std::string_view> patterns() const override { return enum_names<IntegerPattern>; }

  Fill draw(Choices& choices, const Operand& /*operand*/, const Contract& contract) const override {
    Fill drawn = draw_pattern(choices);
    if (sentinel_ && allows_sentinels(contract) && choices.one_in(3))
      drawn.holes = choices.pick({2, 4, 16, 1});
    return drawn;
  }

  void fill(const Operand& operand, std::size_t index, Values& values) const override {
    const auto count = static_cast<uint64_t>((*end_)(operand.expansion.real_sizes()) - low_);
    // A step that shares no factor with the count visits every value once.
    uint64_t step = noise64(operand.fill.seed, 0) % std::min<uint64_t>(count, 1 << 30) + 1;
    while (std::gcd(step, count) != 1) ++step;
    uint64_t flat = 0;
    each_line(operand, values, [&](uint64_t key, uint32_t at, std::span<double> line) {
      for (double& value : line) {
        const uint64_t bits = noise64(key, at);
        const std::array<uint64_t, enum_names<IntegerPattern>.size()> places{
            flat,
            count - 1 - flat % count,
            flat * step + operand.fill.seed,
            bits,
            bits % 3,
            bits % 2 == 0 ? bits / 2 % 2 : 2 * count - 1 - bits / 2 % 2};
        value = static_cast<double>(low_ + static_cast<int64_t>(places[index] % count));
        if (has_sentinels_in_rows() && is_hole(operand.fill, key, at))
          value = static_cast<double>(*sentinel_);
        ++flat;
        ++at;
      }
    });
  }

  void conform(const Operand& operand, Values& values) const override {
    const auto low = static_cast<double>(low_);
    const auto end = static_cast<double>((*end_)(operand.expansion.real_sizes()));
    for (double& value : values) {
      if (!is_sentinel(value)) value = std::isnan(value) ? low : std::clamp(std::floor(value), low, end - 1);
    }
    if (distinct_ == Distinct::none && !apart_from_) return;

    std::unordered_set<double> others;
    if (apart_from_ && operand.expansion.passes(*apart_from_)) {
      const Values& avoided = operand.expansion.values(*apart_from_);
      others.insert(avoided.begin(), avoided.end());
    }
    const int64_t group = distinct_ == Distinct::row ? operand.shape.back() : operand.elements;
    for (int64_t first = 0; first < operand.elements; first += group) {
      std::unordered_set<double> taken;
      const auto is_taken = [&](double value) { return taken.contains(value) || others.contains(value); };
      double unused = low;
      for (double& value : std::span(values).subspan(first, group)) {
        if (is_sentinel(value)) continue;
        if (is_taken(value)) {
          while (is_taken(unused) && unused < end - 1) ++unused;
          value = unused;
        }
        if (distinct_ != Distinct::none) taken.insert(value);
      }
    }
  }

  void add_garbage(const Operand& operand, Garbage garbage, Values& values) const override {
    if (!sentinel_ && garbage != Garbage::zero) return;
    std::fill(values.begin() + operand.real_elements, values.end(), sentinel_.value_or(low_));
  }

  std::optional<std::string> outside(const Operand& operand, const Contract& contract) const override {
    if (!sentinel_ || allows_sentinels(contract) || !has_sentinel(operand)) return std::nullopt;
    return fmt::format("{} holds a sentinel", operand.argument.name);
  }

  void add_traits(const Operand& operand, Traits& traits) const override {
    if (sentinel_ && has_sentinel(operand)) traits.insert("sentinel");
    if (!below_ || distinct_ != Distinct::none) return;
    std::unordered_set<double> seen;
    for (const double value : real_values(operand)) {
      if (!is_sentinel(value) && !seen.insert(value).second) traits.insert("repeats");
    }
  }

 protected:
  virtual bool has_sentinels_in_rows() const { return sentinel_.has_value(); }
  virtual bool allows_sentinels(const Contract& contract) const {
    return contract.rule_text("sentinel_ids") == "allowed";
  }
  virtual bool has_sentinel(const Operand& operand) const {
    return contains(real_values(operand), static_cast<double>(*sentinel_));
  }
  std::optional<int64_t> sentinel() const { return sentinel_; }

 private:
  static std::span<const double> real_values(const Operand& operand) {
    return std::span(operand.expansion.values(operand.argument.index)).first(operand.real_elements);
  }
  bool is_sentinel(double value) const {
    return has_sentinels_in_rows() && value == static_cast<double>(*sentinel_);
  }

  std::optional<Expression> below_;
  std::optional<Expression> end_;  // The exclusive upper bound of the values.
  int64_t low_ = 0;
  Distinct distinct_ = Distinct::none;
  std::optional<int64_t> sentinel_;
  std::optional<std::size_t> apart_from_;
  std::vector<Requirement> requirements_;
};

/// A row of page ids for each request, which uses as many as its length needs. The other entries hold 0,
/// stale ids or the sentinel.
class PageTable final : public Integers {
 public:
  std::string_view name() const override { return "page_table"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    Integers::read(field, schema, argument);
    field.check(indexed_range() != nullptr, "below", "is missing");
    field.check(argument.shape.size() == 2 && argument.role == Role::input, "shape",
                "a page table is an input of two dimensions");
    const std::optional<std::size_t> lengths = read_link(field, "lengths", schema, "lengths");
    page_size_ = read_expression(field, "page_size", schema);
    field.check(lengths.has_value(), "lengths", "is missing");
    field.check(page_size_.has_value(), "page_size", "is missing");
    lengths_ = *lengths;
    const Argument& linked = schema.arguments[lengths_];
    field.check(linked.shape[0].text() == argument.shape[0].text() &&
                    (!linked.optional || (argument.optional && linked.leader == argument.leader)),
                "lengths", "must be passed with the table, and have one length for each of its rows");
  }

  std::vector<RuleSpec> rules() const override {
    if (!sentinel()) return {};
    return {RuleSpec{
        "table_padding",
        {"sentinel", "valid"},
        "valid",
        "Whether the unused entries of a page table hold only valid pages, or may also hold its sentinel.",
        true}
                .strongest_first()};
  }

  bool marks_padding(const Schema& /*schema*/, const Argument& /*argument*/) const override { return false; }
  bool has_unused_elements() const override { return true; }

  /// Calls `visit(entry, slots)` for each entry of the table, with the slots of its page that are in use.
  void each_entry(const Operand& operand, const std::function<void(int64_t, int64_t)>& visit) const {
    const Values lengths =
        operand.expansion.values_with_garbage(operand.expansion.schema().arguments[lengths_]);
    const int64_t page_size = (*page_size_)(operand.expansion.sizes());
    const int64_t width = operand.shape[1];
    for (int64_t entry = 0; entry < operand.elements; ++entry) {
      const int64_t left = static_cast<int64_t>(lengths[entry / width]) - entry % width * page_size;
      visit(entry, std::max<int64_t>(0, std::min(left, page_size)));
    }
  }

  void add_garbage(const Operand& operand, Garbage garbage, Values& values) const override {
    const bool marked = sentinel() && operand.fill.holes > 0;
    if (!marked && garbage != Garbage::zero) return;
    each_entry(operand, [&](int64_t entry, int64_t slots) {
      if (slots == 0) values[entry] = static_cast<double>(marked ? *sentinel() : 0);
    });
  }

 private:
  bool has_sentinels_in_rows() const override { return false; }
  bool allows_sentinels(const Contract& contract) const override {
    return contract.rule_text("table_padding") == "sentinel";
  }
  bool has_sentinel(const Operand& operand) const override { return operand.fill.holes > 0; }

  std::size_t lengths_ = 0;
  std::optional<Expression> page_size_;
};

}  // namespace

std::unique_ptr<Domain> integers_domain() { return std::make_unique<Integers>(); }
std::unique_ptr<Domain> page_table_domain() { return std::make_unique<PageTable>(); }

std::vector<bool> slots_in_use(const Operand& table, int64_t pages, int64_t page_size) {
  const Values& ids = table.expansion.values(table.argument.index);
  std::vector<bool> used(pages * page_size);
  dynamic_cast<const PageTable&>(*table.argument.domain).each_entry(table, [&](int64_t entry, int64_t slots) {
    if (ids[entry] >= 0)
      std::fill_n(used.begin() + static_cast<int64_t>(ids[entry]) * page_size, std::min(slots, page_size),
                  true);
  });
  return used;
}

}  // namespace warpsift::schema
