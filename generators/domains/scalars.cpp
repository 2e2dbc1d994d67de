// The domains of single numbers: "number", "integer", "size" and "count".
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "generators/domains/expansion.hpp"
#include "generators/shrink_fields.hpp"
#include "generators/sizes.hpp"

namespace warpsift::schema {
namespace {

/// A host number. It is one that float32 holds, since that is how most kernels take it.
class Number final : public Domain {
 public:
  std::string_view name() const override { return "number"; }

  void read(Field& field, const Schema& /*schema*/, Argument& argument) override {
    argument.kind = ArgumentKind::host_number;
    field.required("low", low_);
    field.required("high", high_);
    field.optional("typical", typical_);
    field.check(low_ >= -FLT_MAX && high_ <= FLT_MAX && low_ <= high_, "high",
                "must be finite, and at least low");
    for (const double value : typical_)
      field.check(value >= low_ && value <= high_, "typical", "must lie from low to high");
  }

  Fill draw(Choices& choices, const Operand& /*operand*/, const Contract& /*contract*/) const override {
    const int kind = choices.weighted({typical_.empty() ? 0 : 4, 6, 1, 1});
    double value = kind == 0 ? choices.pick(typical_) : kind == 2 ? low_ : high_;
    if (kind == 1) {
      const double fraction = static_cast<double>(choices.below(1 << 12)) / (1 << 12);
      value = low_ + (high_ - low_) * fraction;
      // A range over several powers of two is drawn evenly among them.
      if (low_ > 0 && high_ > 8 * low_)
        value =
            std::ldexp(1 + fraction, static_cast<int>(choices.between(std::ilogb(low_), std::ilogb(high_))));
    }
    return {.values = {shortest_as_float(std::clamp(value, low_, high_))}};
  }

  void fill(const Operand& /*operand*/, std::size_t /*pattern*/, Values& values) const override {
    values[0] = typical_.empty() ? 1 : typical_[0];
  }

  void conform(const Operand& /*operand*/, Values& values) const override {
    values[0] = nearest(DType::float32, std::isnan(values[0]) ? low_ : std::clamp(values[0], low_, high_));
  }

  std::vector<double> plainer(double value) const override { return plainer_numbers(value, {1, 0, 0.5, 2}); }

 private:
  double low_ = 0;
  double high_ = 0;
  std::vector<double> typical_;
};

/// A host integer. One from 0 to 1 is a flag.
class Integer final : public Domain {
 public:
  std::string_view name() const override { return "integer"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    argument.kind = ArgumentKind::host_integer;
    field.optional("low", low_);
    field.check_range("low", low_, INT32_MIN, INT32_MAX);
    high_ = read_expression(field, "high", schema);
    field.check(high_.has_value(), "high", "is missing");
    requirement_ = {*high_, schema.parse(std::to_string(low_))};
  }

  void require(const Contract* /*contract*/, std::vector<Requirement>& all) const override {
    all.push_back(*requirement_);
  }

  bool takes_limits() const override { return low_ >= 0; }

  Fill draw(Choices& choices, const Operand& operand, const Contract& contract) const override {
    const int64_t high = std::max(low_, (*high_)(operand.expansion.sizes()));
    const std::string& name = operand.argument.name;
    if (takes_limits() && (contract.limits.contains(name) || contains(contract.recompiles_on, name)))
      return {
          .values = {static_cast<double>(std::min(high, draw_size(choices, contract, name, low_, high)))}};
    const int kind = choices.weighted({1, 3, 3, 1});
    const int64_t value = kind == 0   ? low_
                          : kind == 1 ? choices.spread(low_, high)
                          : kind == 2 ? choices.between(low_, high)
                                      : high;
    return {.values = {static_cast<double>(value)}};
  }

  void fill(const Operand& /*operand*/, std::size_t /*pattern*/, Values& values) const override {
    values[0] = 0;
  }

  void conform(const Operand& operand, Values& values) const override {
    const auto low = static_cast<double>(low_);
    const auto high = static_cast<double>((*high_)(operand.expansion.sizes()));
    values[0] = std::isnan(values[0]) ? low : std::max(low, std::min(std::floor(values[0]), high));
  }

  void add_traits(const Operand& operand, Traits& traits) const override {
    if (low_ == 0 && high_->text() == "1" && operand.expansion.values(operand.argument.index)[0] == 1)
      traits.insert(operand.argument.name);
  }

 private:
  int64_t low_ = 0;
  std::optional<Expression> high_;
  std::optional<Requirement> requirement_;
};

/// The value of a size, or of an expression of sizes, as a host integer.
class SizeValue final : public Domain {
 public:
  std::string_view name() const override { return "size"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    argument.kind = ArgumentKind::host_integer;
    value_ = read_expression(field, "value", schema);
    field.check(value_.has_value(), "value", "is missing");
  }

  Fill draw(Choices& /*choices*/, const Operand& /*operand*/, const Contract& /*contract*/) const override {
    return {};
  }
  void fill(const Operand& /*operand*/, std::size_t /*pattern*/, Values& /*values*/) const override {}
  /// The reference sees no padding rows, and the target does.
  void conform(const Operand& operand, Values& values) const override {
    values[0] = static_cast<double>((*value_)(operand.expansion.real_sizes()));
  }
  void add_garbage(const Operand& operand, Garbage /*garbage*/, Values& values) const override {
    values[0] = static_cast<double>((*value_)(operand.expansion.sizes()));
  }

 private:
  std::optional<Expression> value_;
};

/// The number of real rows, on the device so that a graph's replays can change it.
class Count final : public Domain {
 public:
  std::string_view name() const override { return "count"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    field.check(argument.shape.size() == 1 && schema.padded && argument.has_rows(*schema.batch), "shape",
                "must be just the size that is padded");
    field.check(argument.role == Role::input && !argument.dtype, "domain", "a count is an int32 input");
    argument.kind = ArgumentKind::integers;
    argument.dtype = DType::int32;
    argument.shape = {schema.parse("1")};
  }

  bool marks_padding(const Schema& /*schema*/, const Argument& /*argument*/) const override { return true; }

  Fill draw(Choices& /*choices*/, const Operand& /*operand*/, const Contract& /*contract*/) const override {
    return {};
  }
  void fill(const Operand& /*operand*/, std::size_t /*pattern*/, Values& /*values*/) const override {}
  void conform(const Operand& operand, Values& values) const override {
    values[0] = static_cast<double>(operand.expansion.real_sizes()[*operand.expansion.schema().batch]);
  }
};

}  // namespace

std::unique_ptr<Domain> number_domain() { return std::make_unique<Number>(); }
std::unique_ptr<Domain> integer_domain() { return std::make_unique<Integer>(); }
std::unique_ptr<Domain> size_domain() { return std::make_unique<SizeValue>(); }
std::unique_ptr<Domain> count_domain() { return std::make_unique<Count>(); }

}  // namespace warpsift::schema
