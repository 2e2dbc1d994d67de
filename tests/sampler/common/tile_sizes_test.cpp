// The generator favours no one size of a kernel's tiles or buffers.
#include <any>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "generators/sampler/common/recipe.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"

namespace warpsift::sampler::test {
namespace {

constexpr int64_t long_row = 1 << 15;

std::vector<Row> drawn_long_rows() {
  const Driver driver("sampler.filter", R"({"arguments": ["top_k"],
      "limits": {"vocab": {"values": [32768]}, "rows": {"values": [8]}}})");
  std::vector<Row> rows;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const auto recipe = std::any_cast<Recipe>(driver.draw(seed, 8 * long_row));
    rows.insert(rows.end(), recipe.rows.begin(), recipe.rows.end());
  }
  return rows;
}

TEST_CASE("Long rows try every size of a buffer of candidates and of a tile") {
  std::map<int64_t, int> rows_with_k;
  std::map<int64_t, std::set<int64_t>> tile_starts;
  for (const Row& row : drawn_long_rows()) {
    ++rows_with_k[row.settings.top_k.value_or(0)];
    for (const Patch& patch : row.patches) {
      if (patch.every == 1 && patch.at % patch.count == 0) tile_starts[patch.count].insert(patch.at);
    }
  }
  for (int64_t buffer = 128; buffer <= 8192; buffer *= 2) {
    CAPTURE(buffer);
    CHECK(rows_with_k[buffer] >= 5);
    CHECK(rows_with_k[buffer + 1] >= 5);
  }
  for (int64_t tile = 32; tile <= 8192; tile *= 2) {
    CAPTURE(tile);
    CHECK(tile_starts[tile].contains(0));
    CHECK(tile_starts[tile].contains(long_row - tile));
    CHECK(tile_starts[tile].size() > 2);
  }
}

}  // namespace
}  // namespace warpsift::sampler::test
