// Tensors that are huge for the target alone.
#include <algorithm>
#include <set>

#include "generators/far.hpp"
#include "generators/noise.hpp"
#include "harness/op.hpp"
#include "harness/run/pieces.hpp"
#include "tests/catch.hpp"

using namespace warpsift;

namespace {

/// Where the last element of a layout lies in its storage.
std::size_t last_byte(const Layout& layout) { return layout.storage_bytes() - size_of(layout.dtype); }

/// Where the pieces put a byte of the call's own storage.
std::optional<std::size_t> moved(const std::vector<Piece>& pieces, std::size_t near) {
  for (const Piece& piece : pieces) {
    if (near - piece.near < piece.bytes) return piece.far + (near - piece.near);
  }
  return std::nullopt;
}

}  // namespace

TEST_CASE("Every op with the layout far reaches 2^31 and 2^32 in small calls, and only when asked") {
  Call call;
  for (const Op& op : all_ops()) {
    if (!contains(op.spec.layouts, "far")) continue;
    INFO(op.spec.name);
    Contract wide = default_contract(op.spec);
    wide.layouts.assign(op.spec.layouts.begin(), op.spec.layouts.end());
    wide.dtypes = {DType::float16, DType::float32};
    Contract near = wide;
    std::erase(near.layouts, "far");

    std::set<int64_t> reached;
    for (uint64_t seed = 0; seed < 600; ++seed) {
      SeededChoices choices(seed);
      const Op::Recipe recipe = op.draw(choices, {wide, 256});
      REQUIRE(op.outside(recipe, wide).value_or("inside") == "inside");
      call.clear();
      op.expand(recipe, wide, call);
      const bool far = !far_note(call).empty();
      REQUIRE(op.traits(recipe, wide).contains("far") == far);
      REQUIRE(op.outside(recipe, near).has_value() == far);
      for (const Call::Argument& argument : call.arguments()) {
        if (!argument.far) continue;
        CHECK(call.device_image().bytes < 1 << 20);
        CHECK(moved(pieces_of(argument), last_byte(argument.layout)) == last_byte(*argument.far));
        reached.insert(argument.far->storage_bytes() / size_of(argument.layout.dtype) >> 31);
      }
    }
    CHECK((reached.contains(1) && reached.contains(2)));
  }
}

TEST_CASE("Far layouts are the same in every release") {
  const Layout rows{DType::float16, {3, 5}, {7, 1}, 2};
  CHECK(with_rows_before(rows, int64_t{1} << 31) == Layout{DType::float16, {306783382, 5}, {7, 1}, 2});
  CHECK(with_rows_apart(rows, int64_t{1} << 31) == Layout{DType::float16, {3, 5}, {(1 << 30) + 7, 1}, 2});
  CHECK(with_rows_before(rows, 0) == rows);
  CHECK(with_rows_apart(rows, 14) == rows);
}

TEST_CASE("Pieces collide only if they overlap once their addresses are folded") {
  const auto collides = [](std::vector<Piece> pieces) { return collide(pieces, 100); };
  CHECK_FALSE(collides({{0, 0, 10}, {0, 310, 90}}));
  CHECK(collides({{0, 0, 11}, {0, 310, 10}}));
  CHECK(collides({{0, 5, 10}, {0, 395, 11}}));
  CHECK_FALSE(collides({{0, 250, 100}}));
  CHECK(collides({{0, 250, 101}}));
}
