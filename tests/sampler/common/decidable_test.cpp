#include "generators/noise.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"
#include "tests/sampler/common/support.hpp"

namespace warpsift::sampler::test {
namespace {

TEST_CASE("Some cases are undecided, but under a fifth, even where rounding leaves most open") {
  constexpr int cases = 300;
  for (const char* contract :
       {R"({"arguments": ["top_p"]})", R"({"arguments": ["top_k"], "top_k_ranks": "probability"})",
        R"({"arguments": ["top_k", "top_p", "temperature"], "dtypes": ["bfloat16"], "working_dtype": "input",
            "accumulator": "input"})"}) {
    const Driver driver("sampler.filter", contract);
    Call call;
    Features unused_features;
    int undecided = 0;
    for (uint64_t seed = 0; seed < cases; ++seed) {
      SeededChoices choices(seed);
      const Scope scope{driver.contract, draw_elements(choices, driver.contract, 1 << 10)};
      const std::any recipe = driver.op.draw(choices, scope);
      call.clear();
      driver.op.expand(recipe, driver.contract, call);
      call.mirror();
      sorting_sampler(call, driver.contract);
      undecided +=
          driver.op.judge(recipe, driver.contract, call, unused_features).outcome == Outcome::undecided ? 1
                                                                                                        : 0;
    }
    CAPTURE(contract);
    CHECK(undecided > cases / 50);
    CHECK(undecided < cases / 5);
  }
}

}  // namespace
}  // namespace warpsift::sampler::test
