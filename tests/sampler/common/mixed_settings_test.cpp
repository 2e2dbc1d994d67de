// Tall batches have settings that are on in some rows and off in others.
#include <map>

#include "generators/sampler/common/recipe.hpp"
#include "generators/sampler/verify/recipe.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"

namespace warpsift::sampler::test {
namespace {

/// A driver whose batches have more rows than a GPU has multiprocessors.
Driver tall_driver(std::string_view op, const std::string& arguments) {
  return {op, R"({"limits": {"rows": {"min": 133}}, "arguments": [)" + arguments + "]}"};
}

constexpr int64_t large_budget = 1 << 18;

/// Among the tall batches that have a setting on in some row, how many also have it off in another.
struct Mixing {
  template <class IsOn>
  void add(int64_t rows, IsOn is_on) {
    int64_t on = 0;
    for (int64_t row = 0; row < rows; ++row) on += is_on(row) ? 1 : 0;
    used += on > 0 ? 1 : 0;
    mixed += on > 0 && on < rows ? 1 : 0;
    mostly_off += on > 0 && 2 * on < rows ? 1 : 0;
  }
  void check() const {
    CAPTURE(used, mixed, mostly_off);
    CHECK(used >= 20);
    CHECK(2 * mixed >= used);
    CHECK(10 * mostly_off >= used);
  }

  int used = 0;
  int mixed = 0;
  int mostly_off = 0;
};

TEST_CASE("Each filter is on in some rows and off in others, in half of the tall batches that use it") {
  const Driver driver = tall_driver("sampler.filter", R"("temperature", "top_k", "top_p", "min_p")");
  std::array<Mixing, 4> mixings;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const auto recipe = std::any_cast<Recipe>(driver.draw(seed, large_budget));
    const auto add = [&](Mixing& mixing, auto member) {
      mixing.add(recipe.height,
                 [&](int64_t row) { return recipe.settings_of(row).*member != Settings{}.*member; });
    };
    add(mixings[0], &Settings::temperature);
    add(mixings[1], &Settings::top_k);
    add(mixings[2], &Settings::top_p);
    add(mixings[3], &Settings::min_p);
  }
  for (const Mixing& mixing : mixings) mixing.check();
}

TEST_CASE("Tall batches of drafts mix greedy and random rows") {
  const Driver driver = tall_driver("sampler.verify", R"("greedy")");
  Mixing greedy;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto recipe = std::any_cast<Speculation>(driver.draw(seed, large_budget));
    greedy.add(recipe.height, [&](int64_t row) { return recipe.request_at(row).greedy; });
  }
  greedy.check();
}

TEST_CASE("Tall batches mix requests with and without a penalty or a mask") {
  const Driver driver = tall_driver("sampler.process", R"("output_ids", "presence", "bit_masks", "masked")");
  std::map<std::string, Mixing> mixings;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Call call;
    driver.op.expand(driver.draw(seed, large_budget), driver.contract, call);
    for (const char* name : {"presence", "masked"}) {
      const Tensor setting = call.before(name);
      mixings[name].add(setting.size(0), [&](int64_t row) { return setting.number({row}) != 0; });
    }
  }
  for (const auto& [name, mixing] : mixings) CHECK(4 * mixing.mixed >= std::max(mixing.used, 40));
}

}  // namespace
}  // namespace warpsift::sampler::test
