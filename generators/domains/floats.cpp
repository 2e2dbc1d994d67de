// The domain "floats". Its patterns use no function of libm, so that they are the same on every machine.
#include <algorithm>
#include <bit>
#include <cmath>

#include "generators/domains/expansion.hpp"
#include "generators/noise.hpp"
#include "generators/shrink_fields.hpp"
#include "model/float8.hpp"
#include "model/names.hpp"

namespace warpsift::schema {
namespace {

BOOST_DEFINE_ENUM_CLASS(FloatPattern,
                        grid,        ///< Multiples of 1/4, whose sums and products are exact.
                        ones,        ///< One value everywhere.
                        normal,      ///< About normally distributed.
                        uniform,     ///< Uniform over the domain's range if it has one.
                        ties,        ///< Three values.
                        constant,    ///< One arbitrary value for each line.
                        cancelling,  ///< Neighbours that nearly cancel.
                        shifted,     ///< A small spread around a large mean.
                        negative,    ///< All below zero.
                        wide,        ///< Magnitudes over 16 powers of two.
                        outliers,    ///< A few values 256 times the rest.
                        rows,        ///< Each line has its own magnitude, and some are zero.
                        sparse);     ///< Mostly zero.

/// The default bound on magnitudes. A product of three such values fits in float32, so the order of a
/// kernel's products does not matter.
constexpr double usual_bound = 0x1p30;

double fraction_of(uint32_t bits) { return bits * 0x1p-32; }

/// A sum of three uniform numbers, which has a standard deviation of 1 and lies between -3 and 3.
double bell_of(uint32_t bits) {
  return (static_cast<double>((bits & 2047) + (bits >> 11 & 2047) + 2 * (bits >> 22)) - 3069.7) / 1024;
}

/// An element of a pattern, of a magnitude of at most 4.
double pattern_value(FloatPattern pattern, uint64_t key, uint32_t at) {
  const uint32_t bits = noise32(key, at);
  const auto line_bits = static_cast<uint32_t>(key >> 20);
  switch (pattern) {
    case FloatPattern::grid:
      return (static_cast<double>(bits % 17) - 8) / 4;
    case FloatPattern::ones:
      return 1;
    case FloatPattern::normal:
      return bell_of(bits);
    case FloatPattern::uniform:
      return 2 * fraction_of(bits) - 1;
    case FloatPattern::ties:
      return bell_of(noise32(key, bits % 3));
    case FloatPattern::constant:
      return bell_of(line_bits);
    case FloatPattern::cancelling:
      return (at % 2 == 0 ? 1 : -1) * bell_of(noise32(~key, at / 2)) + bell_of(bits) / 64;
    case FloatPattern::shifted:
      return 2 + bell_of(bits) / 32;
    case FloatPattern::negative:
      return -std::abs(bell_of(bits)) - 0.25;
    case FloatPattern::wide:
      return std::ldexp(bell_of(bits), -static_cast<int>(noise32(~key, at) >> 28));
    case FloatPattern::outliers:
      return noise32(~key, at) >> 27 == 0 ? bell_of(bits) : bell_of(bits) / 256;
    case FloatPattern::rows:
      return line_bits % 4 == 0 ? 0 : std::ldexp(bell_of(bits), -static_cast<int>(line_bits >> 28));
    case FloatPattern::sparse:
      return noise32(~key, at) >> 29 == 0 ? bell_of(bits) : 0;
  }
  return 0;
}

/// The value of the dtype nearest to `bound` that is not below it (`direction` 1) or not above it (-1).
double inward(DType dtype, double bound, double direction) {
  bound = std::clamp(bound, -largest_of(dtype), largest_of(dtype));
  double value = nearest(dtype, bound);
  for (double step = std::max(std::abs(bound) * 0x1p-25, 0x1p-150); (value - bound) * direction < 0;
       step *= 2)
    value = nearest(dtype, bound + direction * step);
  return value;
}

double garbage_value(Garbage garbage, DType dtype, double stale) {
  switch (garbage) {
    case Garbage::zero:
      return 0;
    case Garbage::stale:
      return stale;
    case Garbage::huge:
      return std::copysign(largest_of(dtype), stale);
    case Garbage::infinite:
      return std::copysign(INFINITY, stale);
    case Garbage::nan:
      break;
  }
  return NAN;
}

class Floats final : public Domain {
 public:
  std::string_view name() const override { return "floats"; }

  void read(Field& field, const Schema& schema, Argument& argument) override {
    field.check(!argument.dtype || (!is_integer(*argument.dtype) && argument.dtype != DType::float64),
                "dtype", "must be float32, float16, bfloat16, float8_e4m3fn or float8_e5m2");
    field.optional("low", low_, -usual_bound);
    field.optional("high", high_, std::max(usual_bound, low_));
    field.check(std::isfinite(low_) && std::isfinite(high_) && low_ <= high_, "high",
                "must be finite, and at least low");
    field.optional("masks", masks_);
    field.check(!masks_ || !is_float8(argument.dtype.value_or(DType::float32)), "masks",
                "float8 tensors hold no -inf");
    field.optional("neutral", neutral_);
    field.check(!neutral_ || (!masks_ && *neutral_ >= low_ && *neutral_ <= high_), "neutral",
                "must lie from low to high, in a tensor without masks");
    pages_ = read_link(field, "pages", schema, "page_table");
    field.check(
        !pages_ || (argument.role == Role::input && argument.shape.size() >= 2 &&
                    argument.shape[0].text() == schema.arguments[*pages_].domain->indexed_range()->text()),
        "pages", "is for an input whose first two dimensions are the table's pages and their slots");
  }

  bool has_unused_elements() const override { return pages_.has_value(); }
  bool is_keyed_by_coordinates() const override { return true; }
  std::span<const std::string_view> patterns() const override { return enum_names<FloatPattern>; }

  Fill draw(Choices& choices, const Operand& operand, const Contract& /*contract*/) const override {
    Fill drawn = draw_pattern(choices);
    if (choices.one_in(3)) drawn.pattern = is_bounded() ? "uniform" : "normal";
    const double reach = std::min(largest_of(operand.dtype), std::max(-low_, high_));
    const int64_t most = reach > 0 ? std::max(-100, std::ilogb(reach) - (is_bounded() ? 0 : 2)) : 0;
    const int64_t least = std::min<int64_t>(most, low_ > 0 ? std::max(-100, std::ilogb(low_))
                                                  : size_of(operand.dtype) == 1     ? -6
                                                  : operand.dtype == DType::float16 ? -18
                                                                                    : -30);
    // Products overflow, and scores leave their usual range, only where several tensors are large at once.
    const auto is_large = [](const auto& named) { return named.second.exponent >= 4; };
    const bool follows = std::ranges::any_of(operand.expansion.recipe().arguments, is_large);
    const int kind = choices.weighted({8, 4, 2, follows ? 8 : 1, 1});
    const int64_t wanted = kind == 0   ? 0
                           : kind == 1 ? choices.between(-4, 6)
                           : kind == 2 ? choices.between(least, most)
                           : kind == 3 ? most
                                       : least;
    drawn.exponent = std::clamp(wanted, least, most);
    if ((masks_ && choices.one_in(4)) || (neutral_ && choices.one_in(2)))
      drawn.holes = choices.pick({2, 2, 2, 8, 64, 1});
    // After top-k or a grammar, few logits are left, and whole tiles of a row are masked.
    if (masks_ && drawn.holes > 1 && choices.one_in(2)) {
      const int64_t width = std::clamp<int64_t>(operand.shape.back(), 2, 1 << 20);
      drawn.inverted = choices.one_in(2);
      if (drawn.inverted) drawn.holes = choices.spread(std::max<int64_t>(2, width / 8), width);
      if (!drawn.inverted)
        drawn.hole_run = static_cast<int64_t>(std::bit_floor<uint64_t>(width - 1)) >>
                         choices.between(0, width > 8 ? 3 : 0);
    }
    return drawn;
  }

  void fill(const Operand& operand, std::size_t index, Values& values) const override {
    const auto pattern = static_cast<FloatPattern>(index);
    const bool over_range = pattern == FloatPattern::uniform && is_bounded();
    const double scale = std::ldexp(1, static_cast<int>(operand.fill.exponent));
    const double hole = neutral_.value_or(-INFINITY);
    each_line(operand, values, [&](uint64_t key, uint32_t at, std::span<double> line) {
      for (double& value : line) {
        value = over_range ? low_ + (high_ - low_) * fraction_of(noise32(key, at))
                           : pattern_value(pattern, key, at) * scale;
        if (low_ >= 0 || high_ <= 0) value = std::copysign(value, low_ >= 0 ? 1 : -1);
        if ((masks_ || neutral_) && is_hole(operand.fill, key, at)) value = hole;
        ++at;
      }
    });
  }

  void conform(const Operand& operand, Values& values) const override {
    const double low = inward(operand.dtype, std::min(low_, largest_of(operand.dtype)), 1);
    const double high = std::max(low, inward(operand.dtype, high_, -1));
    for (double& value : values) {
      if (masks_ && value == -INFINITY) continue;
      value = std::isnan(value) ? low : std::clamp(nearest(operand.dtype, value), low, high);
    }
  }

  void add_garbage(const Operand& operand, Garbage garbage, Values& values) const override {
    const auto fill_run = [&](int64_t first, int64_t count) {
      for (double& value : std::span(values).subspan(first, count))
        value = garbage_value(garbage, operand.dtype, value);
    };
    fill_run(operand.real_elements, operand.elements - operand.real_elements);
    if (!pages_ || !operand.expansion.passes(*pages_)) return;
    const Operand table = operand.expansion.operand(operand.expansion.schema().arguments[*pages_]);
    const std::vector<bool> used = slots_in_use(table, operand.shape[0], operand.shape[1]);
    const int64_t width = operand.elements / std::ssize(used);
    for (int64_t slot = 0; slot < std::ssize(used); ++slot) {
      if (!used[slot]) fill_run(slot * width, width);
    }
  }

  std::vector<double> plainer(double value) const override {
    return plainer_numbers(value, {neutral_.value_or(0), 1, -1, 2, 0.5});
  }

  void add_traits(const Operand& operand, Traits& traits) const override {
    const Values& values = operand.expansion.values(operand.argument.index);
    for (const double value : std::span(values).first(operand.real_elements)) {
      if (value == -INFINITY) {
        traits.insert("masked");
      } else if (std::abs(value) >= 256 && std::max(low_, -high_) < 256) {
        traits.insert("huge");
      }
    }
  }

 private:
  bool is_bounded() const { return low_ > -usual_bound && high_ < usual_bound; }

  double low_ = 0;
  double high_ = 0;
  bool masks_ = false;
  std::optional<double> neutral_;
  std::optional<std::size_t> pages_;
};

}  // namespace

std::unique_ptr<Domain> floats_domain() { return std::make_unique<Floats>(); }

}  // namespace warpsift::schema
