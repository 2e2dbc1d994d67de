// layer.rope: the rotary position embedding, in place.
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

void rotate_heads(Reference& call, const Reals& heads) {
  const Ints positions = call.ints("positions");
  const Reals table = call.reals(call.has("cos_sin") ? "cos_sin" : "cos_sin_float32");
  const int64_t pairs = table.size(1) / 2;
  const bool interleaved = call.has("interleaved") && call.integer("interleaved") == 1;

  for (int64_t token = 0; token < heads.size(0); ++token) {
    for (int64_t head = 0; head < heads.size(1); ++head) {
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const int64_t first = interleaved ? 2 * pair : pair;
        const int64_t second = interleaved ? 2 * pair + 1 : pair + pairs;
        const Real cosine = table(positions(token), pair);
        const Real sine = table(positions(token), pairs + pair);
        const Real x = heads(token, head, first);
        const Real y = heads(token, head, second);
        heads(token, head, first) = x * cosine - y * sine;
        heads(token, head, second) = y * cosine + x * sine;
      }
    }
  }
}

void rotate_all(Reference& call) {
  rotate_heads(call, call.reals("query"));
  if (call.has("key")) rotate_heads(call, call.reals("key"));
}

}  // namespace

define::Op layer_rope() {
  const Domain table = Floats({"max_positions", "rotary_size"}).low(-1).high(1).optional();
  return define::Op("layer.rope", rotate_all)
      .summary("Rotates pairs of each head's elements by an angle that a table gives for the position")
      .size(Size("tokens").padded())
      .size(Size("kv_heads").typical({1, 2, 4, 8}))
      .size(Size("group").max("128").typical({1, 4, 7, 8, 16}))
      .size(Size("rotary_size").multiple_of(2).max("1024").typical({32, 64, 128}))
      .size(Size("head_size").min("rotary_size").max("1024").typical({64, 80, 96, 128, 192, 256}))
      .size(Size("max_positions"))
      .input("positions", Indices({"tokens"}, "max_positions"), "Each token's row of the table.")
      .input("cos_sin", table, "The table. A row holds the cosine of every pair, and then the sines.")
      .input("cos_sin_float32", table.dtype("float32"),
             "Takes the place of `cos_sin` for a kernel that needs the table in float32.")
      .one_of({"cos_sin", "cos_sin_float32"})
      .input("interleaved", Flag().optional(),
             "1 if the elements of a pair lie side by side (GPT-J), and 0 if they lie half of `rotary_size` "
             "apart (NeoX).")
      .in_place("query", Floats({"tokens", "kv_heads * group", "head_size"}),
                "The queries. Elements from `rotary_size` on must stay as they are.")
      .in_place("key", Floats({"tokens", "kv_heads", "head_size"}).optional(),
                "The keys, which are rotated as the queries are.");
}

}  // namespace warpsift::schemas
