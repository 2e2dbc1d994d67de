// The domains "offsets" and "lengths", which describe the requests of a ragged batch.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/domains/expansion.hpp"
#include "generators/noise.hpp"

namespace warpsift::schema {
namespace {

RuleSpec empty_segments_rule() {
  return RuleSpec{
      "empty_segments", {"allowed", "never"}, "allowed", "Whether a segment or a length may be 0.", true}
      .strongest_first();
}

bool allows_empty(const Contract& contract) { return contract.rule_text("empty_segments") == "allowed"; }

double whole_within(double value, double low, double high) {
  return std::isnan(value) ? low : std::clamp(std::floor(value), low, std::max(low, high));
}

/// The handling of empty segments, which both domains share.
class Segments : public Domain {
 public:
  std::vector<RuleSpec> rules() const override {
    return may_be_empty() ? std::vector{empty_segments_rule()} : std::vector<RuleSpec>();
  }

  Fill draw(Choices& choices, const Operand& /*operand*/, const Contract& contract) const override {
    Fill drawn = draw_pattern(choices);
    if (may_be_empty() && allows_empty(contract) && choices.one_in(3)) drawn.holes = choices.pick({2, 4, 16});
    return drawn;
  }

  std::optional<std::string> outside(const Operand& operand, const Contract& contract) const override {
    if (!may_be_empty() || allows_empty(contract) || !has_empty(operand)) return std::nullopt;
    return fmt::format("{} has a length of 0", operand.argument.name);
  }

  void add_traits(const Operand& operand, Traits& traits) const override {
    if (has_empty(operand)) traits.insert("empty_segment");
  }

 private:
  virtual bool may_be_empty() const = 0;
  virtual bool has_empty(const Operand& operand) const = 0;
};

constexpr std::array<std::string_view, 4> offset_patterns{"even", "random", "first_long", "few_long"};

/// The start of each segment of `total` items, followed by the total. Kernels call this an indptr, or
/// cumulative lengths.
class Offsets final : public Segments {
 public:
  std::string_view name() const override { return "offsets"; }

  /// The schema's shape counts segments, and the tensor has one more element.
  void read(Field& field, const Schema& schema, Argument& argument) override {
    read_as_integers(field, argument);
    total_ = read_expression(field, "total", schema);
    field.optional("empty", empty_, true);
    field.check(total_.has_value(), "total", "is missing");
    field.check(argument.shape.size() == 1 && argument.role == Role::input && argument.dtype != DType::uint8,
                "shape", "offsets are an input of one dimension, in int32 or int64");
    const Expression count = argument.shape[0];
    argument.shape[0] = schema.parse(count.text() + " + 1");
    // This requires at least one segment unless the total is 0.
    always_ = {schema.parse(fmt::format("({}) * {}", count.text(), INT32_MAX)), *total_};
    if_none_empty_ = {*total_, count};
  }

  void require(const Contract* contract, std::vector<Requirement>& all) const override {
    all.push_back(*always_);
    if (!empty_ || (contract != nullptr && !allows_empty(*contract))) all.push_back(*if_none_empty_);
  }

  bool marks_padding(const Schema& schema, const Argument& argument) const override {
    return total_->mentions(*schema.batch) || argument.shape[0].mentions(*schema.batch);
  }
  const Expression* divided_range() const override { return &*total_; }
  std::span<const std::string_view> patterns() const override { return offset_patterns; }

  /// Each segment gets one item as far as the total allows, and then its share of the remaining items.
  void fill(const Operand& operand, std::size_t index, Values& values) const override {
    const int64_t count = operand.real_elements - 1;
    const uint64_t key = noise64(operand.fill.seed, operand.argument.stream);
    std::vector<int64_t> firsts{0};
    std::vector<int64_t> shares{0};
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t bits = noise32(key, i);
      const std::array<int64_t, offset_patterns.size()> share{1, bits % 64, i == 0 ? 1 : 0,
                                                              bits % 4 == 0 ? 1 : 0};
      const bool empty = empty_ && is_hole(operand.fill, key, i);
      firsts.push_back(firsts.back() + (empty ? 0 : 1));
      shares.push_back(shares.back() + (empty ? 0 : share[index]));
    }
    const int64_t total = (*total_)(operand.expansion.real_sizes());
    const double rest = static_cast<double>(std::max<int64_t>(0, total - firsts.back()));
    const double all_shares = static_cast<double>(std::max<int64_t>(1, shares.back()));
    for (int64_t i = 0; i <= count; ++i)
      values[i] =
          static_cast<double>(firsts[i]) + std::floor(rest * static_cast<double>(shares[i]) / all_shares);
  }

  void conform(const Operand& operand, Values& values) const override {
    const auto total = static_cast<double>((*total_)(operand.expansion.real_sizes()));
    const int64_t count = operand.real_elements - 1;
    const double least = empty_ ? 0 : 1;
    values[0] = 0;
    for (int64_t i = 1; i < operand.elements; ++i) {
      const double latest = total - least * static_cast<double>(count - i);
      values[i] = i >= count ? total : whole_within(values[i], values[i - 1] + least, latest);
    }
  }

 private:
  bool may_be_empty() const override { return empty_; }
  bool has_empty(const Operand& operand) const override {
    const auto real =
        std::span(operand.expansion.values(operand.argument.index)).first(operand.real_elements);
    return std::ranges::adjacent_find(real) != real.end();
  }

  std::optional<Expression> total_;
  bool empty_ = true;
  std::optional<Requirement> always_;
  std::optional<Requirement> if_none_empty_;
};

constexpr std::array<std::string_view, 5> length_patterns{"full", "random", "edges", "short", "least"};

class Lengths final : public Segments {
 public:
  std::string_view name() const override { return "lengths"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    read_as_integers(field, argument);
    field.check(argument.shape.size() == 1 && argument.role == Role::input && argument.dtype != DType::uint8,
                "shape", "lengths are an input of one dimension, in int32 or int64");
    field.optional("min", min_, 1);
    field.check_range("min", min_, 0, INT32_MAX);
    max_ = read_expression(field, "max", schema);
    field.check(max_.has_value(), "max", "is missing");
    unit_ = read_expression(field, "unit", schema);
    covers_ = read_link(field, "covers", schema, "offsets");
    requirements_ = {{*max_, schema.parse(std::to_string(std::max<int64_t>(1, min_)))},
                     {schema.parse(std::to_string(INT32_MAX)), *max_}};
    if (!covers_) return;
    const Argument& offsets = schema.arguments[*covers_];
    field.check(offsets.shape[0].text() == argument.shape[0].text() + " + 1", "covers",
                "must name offsets with one segment for each length");
    requirements_.push_back({*max_, *offsets.domain->divided_range()});
  }

  void require(const Contract* /*contract*/, std::vector<Requirement>& all) const override {
    all.insert(all.end(), requirements_.begin(), requirements_.end());
  }

  bool marks_padding(const Schema& schema, const Argument& argument) const override {
    return min_ == 0 && argument.shape[0].mentions(*schema.batch);
  }
  std::span<const std::string_view> patterns() const override { return length_patterns; }

  void fill(const Operand& operand, std::size_t index, Values& values) const override {
    const int64_t most = (*max_)(operand.expansion.real_sizes());
    each_line(operand, values, [&](uint64_t key, uint32_t at, std::span<double> line) {
      for (double& value : line) {
        const int64_t bits = noise32(key, at);
        const int64_t unit =
            unit_ ? std::max<int64_t>(1, (*unit_)(operand.expansion.sizes())) : 4 << bits % 5;
        const int64_t any = bits / 4 % most + 1;
        const std::array<int64_t, length_patterns.size()> each{
            most, any, (any + unit - 1) / unit * unit + bits % 3 - 1, bits % 4 + 1, 1};
        const bool empty = is_hole(operand.fill, key, at++);
        value = empty ? 0 : static_cast<double>(std::max<int64_t>(1, each[index]));
      }
    });
  }

  void conform(const Operand& operand, Values& values) const override {
    const auto most = static_cast<double>((*max_)(operand.expansion.real_sizes()));
    const bool covers = covers_ && operand.expansion.passes(*covers_);
    const Values* const offsets = covers ? &operand.expansion.values(*covers_) : nullptr;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double segment = covers ? (*offsets)[i + 1] - (*offsets)[i] : 0;
      values[i] = whole_within(values[i], std::max(static_cast<double>(min_), segment), most);
    }
  }

  void add_garbage(const Operand& operand, Garbage /*garbage*/, Values& values) const override {
    std::fill(values.begin() + operand.real_elements, values.end(), min_);
  }

 private:
  bool may_be_empty() const override { return min_ == 0; }
  bool has_empty(const Operand& operand) const override {
    return contains(std::span(operand.expansion.values(operand.argument.index)).first(operand.real_elements),
                    0.0);
  }

  int64_t min_ = 1;
  std::optional<Expression> max_;
  std::optional<Expression> unit_;
  std::optional<std::size_t> covers_;
  std::vector<Requirement> requirements_;
};

}  // namespace

std::unique_ptr<Domain> offsets_domain() { return std::make_unique<Offsets>(); }
std::unique_ptr<Domain> lengths_domain() { return std::make_unique<Lengths>(); }

}  // namespace warpsift::schema
