// layer.quantize: float8 with a computed scale for each token or group, alone or after SiLU.
#include <vector>
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

constexpr double largest_float8 = 448;
/// Kernels avoid a scale of 0 by raising a group's largest magnitude to some small floor. This is the
/// greatest floor in use.
constexpr double greatest_floor = 1.0 / 512;

Real activation(const Reals& gate_up, int64_t token, int64_t column) {
  const Real gate = gate_up(token, column);
  return stored(stored(gate / (1 + exp(-gate))) * gate_up(token, gate_up.size(1) / 2 + column));
}

Real power_of_two_above(Real value) { return std::exp2(std::ceil(std::log2(value.value()))); }

/// The target's scale if that is right for a group whose largest magnitude is `peak`, or else a right one.
Real right_scale(Reference& call, Real peak, Real chosen) {
  if (call.has("peak_limit")) peak = min(peak, call.reals("peak_limit")(0));
  const Real least = peak / largest_float8;
  const Real most = max(least, Real(greatest_floor * (1 + 0x1p-7) / largest_float8));
  if (!call.has("power_of_two") || call.integer("power_of_two") == 0)
    return chosen >= least && chosen <= most ? chosen : least;
  const Real power = chosen > 0 ? power_of_two_above(chosen) : most;
  if (power < least) return power_of_two_above(least);
  return min(power_of_two_above(power), power_of_two_above(most));
}

void quantize(Reference& call) {
  const Reals x = call.reals("x");
  const Reals gate_up = call.reals("gate_up");
  const Reals quantized = call.reals("quantized");
  const Reals scales = call.reals("scales");
  const int64_t group_size = call.integer("group_size");

  std::vector<Real> values(group_size);
  for (int64_t token = 0; token < scales.size(0); ++token) {
    for (int64_t group = 0; group < scales.size(1); ++group) {
      const int64_t first = group * group_size;
      Real peak = 0;
      for (int64_t i = 0; i < group_size; ++i) {
        values[i] = gate_up ? activation(gate_up, token, first + i) : x(token, first + i);
        peak = max(peak, abs(values[i]));
      }
      const Real scale = right_scale(call, peak, scales(token, group));
      scales(token, group) = scale;
      // A conversion to float8 saturates, so the quotient needs no clamp.
      for (int64_t i = 0; i < group_size; ++i)
        quantized(token, first + i) = values[i] == 0 ? 0 : values[i] / scale;
    }
  }
}

}  // namespace

define::Op layer_quantize() {
  return define::Op("layer.quantize", quantize)
      .summary("Converts rows to float8 with a computed scale for each token or group, alone or after SiLU")
      .size(Size("tokens").padded())
      .size(Size("groups").typical({1, 4, 12, 32, 56}))
      .size(Size("group_size").typical({32, 64, 128, 4096, 7168}))
      .input("x", Floats({"tokens", "groups * group_size"}).optional(), "The rows to convert.")
      .input("gate_up", Floats({"tokens", "2 * groups * group_size"}).low(-128).high(128).optional(),
             "Takes the place of `x`. A row is then SiLU of its first half, times its second half.")
      .one_of({"x", "gate_up"})
      .input("group_size", ValueOf("group_size"),
             "How many elements share a scale. With one group, that is a whole row.")
      .input("peak_limit", Floats({"1"}).dtype("float32").low(0.25).high(4096).optional(),
             "A group's largest magnitude counts as at most this, and larger values saturate.")
      .input("power_of_two", Flag().optional(), "1 to round each scale up to a power of two (UE8M0).")
      .output("quantized", Quantized({"tokens", "groups * group_size"}), "Each value divided by its scale.")
      .output("scales", Floats({"tokens", "groups"}).dtype("float32").given(),
              "Each group's largest magnitude, divided by 448.");
}

}  // namespace warpsift::schemas
