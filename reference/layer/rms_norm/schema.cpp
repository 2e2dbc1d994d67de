// layer.rms_norm: divides each row by its root mean square, after adding a residual if there is one.
#include <vector>
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

void normalize(Reference& call) {
  const Reals x = call.reals("x");
  const Reals residual = call.reals("residual");
  const Reals weight = call.reals("weight");
  const Reals out = call.reals("out");
  const bool adds_one = call.has("unit_offset") && call.integer("unit_offset") == 1;
  const int64_t hidden = x.size(1);

  std::vector<Real> row(hidden);
  for (int64_t token = 0; token < x.size(0); ++token) {
    Sum squares;
    for (int64_t i = 0; i < hidden; ++i) {
      row[i] = residual ? stored(x(token, i) + residual(token, i)) : x(token, i);
      if (residual) residual(token, i) = row[i];
      squares += row[i] * row[i];
    }
    const Real root = sqrt(squares.total() / static_cast<double>(hidden) + call.number("eps"));
    for (int64_t i = 0; i < hidden; ++i)
      out(token, i) = stored(row[i] / root) * (adds_one ? weight(i) + 1 : weight(i));
  }
}

}  // namespace

define::Op layer_rms_norm() {
  return define::Op("layer.rms_norm", normalize)
      .summary("Divides each row by its root mean square, after adding a residual")
      .size(Size("tokens").padded())
      .size(Size("hidden").typical({128, 512, 896, 1536, 2880, 3584, 4096, 5120, 7168, 8192, 16384}))
      .input("x", Floats({"tokens", "hidden"}), "The rows to normalise.")
      .in_place("residual", Floats({"tokens", "hidden"}).optional(),
                "Becomes `x + residual`, and that sum is what is normalised.")
      .input("weight", Floats({"hidden"}), "Multiplies each normalised row.")
      .input("eps", Number(1e-8, 1e-2).typical({1e-6, 1e-5}), "Added to the mean square.")
      .input("unit_offset", Flag().optional(), "1 to multiply by `1 + weight`, as Gemma does.")
      .output("out", Floats({"tokens", "hidden"}), "The normalised rows.");
}

}  // namespace warpsift::schemas
