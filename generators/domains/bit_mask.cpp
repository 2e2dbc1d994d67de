// The domain "bit_mask": int32 words in which bit i % 32 of word i / 32 stands for element i.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/domains/expansion.hpp"
#include "generators/noise.hpp"

namespace warpsift::schema {
namespace {

constexpr std::array<std::string_view, 6> mask_patterns{"random", "ones",  "zeros",
                                                        "sparse", "dense", "words"};

class BitMask final : public Domain {
 public:
  std::string_view name() const override { return "bit_mask"; }

  /// The schema's last dimension counts bits, and the tensor's counts words.
  void read(Field& field, const Schema& schema, Argument& argument) override {
    field.check(!argument.dtype, "dtype", "a bit mask is always int32");
    argument.kind = ArgumentKind::integers;
    argument.dtype = DType::int32;
    if (!argument.shape.empty())
      argument.shape.back() = schema.parse(fmt::format("({} + 31) / 32", argument.shape.back().text()));
  }

  bool is_keyed_by_coordinates() const override { return true; }
  std::span<const std::string_view> patterns() const override { return mask_patterns; }

  Fill draw(Choices& choices, const Operand& /*operand*/, const Contract& /*contract*/) const override {
    return draw_pattern(choices);
  }

  void fill(const Operand& operand, std::size_t index, Values& values) const override {
    each_line(operand, values, [&](uint64_t key, uint32_t at, std::span<double> line) {
      for (double& value : line) {
        const uint32_t bits = noise32(key, at++);
        const uint32_t one = 1U << bits % 32;
        // Kernels take short cuts on words that are all ones or all zeros.
        const std::array<uint32_t, 4> words{0, ~0U, bits, 1U << 31};
        const std::array<uint32_t, mask_patterns.size()> each{bits, ~0U, 0, one, ~one, words[bits >> 30]};
        value = static_cast<int32_t>(each[index]);
      }
    });
  }

  void conform(const Operand& /*operand*/, Values& values) const override {
    for (double& value : values)
      value = std::isnan(value) ? 0 : std::clamp<double>(std::floor(value), INT32_MIN, INT32_MAX);
  }

  std::vector<double> plainer(double value) const override {
    if (value == -1) return {};
    return value == 0 ? std::vector<double>{-1} : std::vector<double>{-1, 0};
  }
};

}  // namespace

std::unique_ptr<Domain> bit_mask_domain() { return std::make_unique<BitMask>(); }

}  // namespace warpsift::schema
