// Checks that new seeds, offsets and uniforms give new tokens at all.
#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "harness/ops/sampler/common/redraws.hpp"

namespace warpsift::sampler {
namespace {

/// Equal tokens in every launch count as a failure once their chance is under this.
constexpr double coincidence = 1e-24;
constexpr double most_test_launches = 64;

/// An argument that supplies randomness. The tokens must change when it does.
struct Source {
  std::string_view name;
  Fresh fresh;
  bool on_device;  ///< It is a device tensor, so a replayed graph sees it change.
};

/// The list is empty for a target that keeps its own random state.
std::vector<Source> sources_of(const Contract& contract) {
  if (contract.takes("uniforms")) return {{"uniforms", {.seed = true}, true}};
  std::vector<Source> sources;
  if (contract.takes("seeds")) {
    sources.push_back({"seeds", {.seed = true}, !contract.takes_scalar("seed")});
  } else if (contract.takes("seed")) {
    sources.push_back({"seed", {.seed = true}, !contract.takes_scalar("seed")});
  }
  if (contract.takes("offset")) {
    sources.push_back({"offset", {.offset = true}, !contract.takes_scalar("offset")});
  } else if (contract.takes("positions")) {
    sources.push_back({"positions", {.offset = true}, true});
  }
  return sources;
}

/// Tests whether a few rows ever get other tokens. A correct sampler passes in its second launch or soon
/// after.
class VariationTest {
 public:
  /// The rows before `first` need not change.
  explicit VariationTest(Redraws& redraws, int64_t first = 0) : redraws_(redraws) {
    double log_chance = 0;
    for (int64_t row = first; row < redraws_.height(); ++row) log_chance += std::log(redraws_.likeliest(row));
    if (log_chance * most_test_launches < std::log(coincidence))
      repeats_ = static_cast<int>(std::ceil(std::log(coincidence) / log_chance));
  }

  /// False for rows so peaked that equal tokens would prove nothing.
  bool is_conclusive() const { return repeats_ > 0; }

  bool launches_vary(Fresh fresh) {
    return varies([&] { return redraws_.launch(fresh); });
  }

  /// Must follow a launch.
  bool replays_vary(Fresh fresh) {
    redraws_.capture();
    return varies([&] { return redraws_.replay(fresh); });
  }

  Failure stuck(const char* rule, const std::string& runs) const {
    return {Check::repeat, rule,
            fmt::format("{} {} drew the same tokens for {} rows, which has a chance under {:g}", repeats_ + 1,
                        runs, redraws_.height(), coincidence),
            "other tokens", "the same tokens each time"};
  }

 private:
  bool varies(const std::function<std::vector<int>()>& draw) const {
    const std::vector<int> first = draw();
    for (int i = 0; i < repeats_; ++i) {
      if (draw() != first) return true;
    }
    return false;
  }

  Redraws& redraws_;
  int repeats_ = 0;
};

std::optional<Failure> check_sources(VariationTest& test, const std::vector<Source>& sources,
                                     const Contract& contract) {
  for (const Source& source : sources) {
    if (!test.launches_vary(source.fresh)) {
      return test.stuck(source.fresh.seed ? "seed-ignored" : "offset-ignored",
                        fmt::format("launches, each with a new `{}`,", source.name));
    }
    if (contract.capturable && source.on_device && !test.replays_vary(source.fresh)) {
      return test.stuck("frozen-in-graph",
                        fmt::format("replays of a graph, each with a new `{}`,", source.name));
    }
  }
  if (sources.empty() && contract.capturable && !test.replays_vary({}))
    return test.stuck("frozen-in-graph", "replays of a graph");
  return std::nullopt;
}

}  // namespace

std::optional<Verdict> check_randomness(Redraws& redraws, const Contract& contract) {
  const std::vector<Source> sources = sources_of(contract);
  VariationTest test(redraws);
  // A target that takes no seed has not promised that a second call draws afresh, so it must be seen to.
  if (sources.empty() && !(test.is_conclusive() && test.launches_vary({}))) return Verdict::pass();
  if (!test.is_conclusive()) return std::nullopt;
  if (auto failure = check_sources(test, sources, contract)) return Verdict::fail(std::move(*failure));

  if (!contract.takes("seeds") || contract.takes("uniforms")) return std::nullopt;
  VariationTest later_rows(redraws, 1);
  if (later_rows.is_conclusive() && !later_rows.launches_vary({.seed = true, .but_first_row = true})) {
    return Verdict::fail(
        later_rows.stuck("row-seeds-ignored", "launches, each with new `seeds` for all rows but the first,"));
  }
  return std::nullopt;
}

}  // namespace warpsift::sampler
