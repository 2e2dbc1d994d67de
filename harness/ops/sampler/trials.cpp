// A recipe's `trials`: first whether new seeds give new tokens at all, then how often each token comes.
#include <fmt/format.h>

#include <cmath>

#include "generators/sampler/draw_follow_ups.hpp"
#include "harness/ops/sampler/follow_up.hpp"
#include "harness/ops/sampler/redraws.hpp"

namespace warpsift::sampler {
namespace {

using Subjects = std::vector<Subject>;

/// Equal tokens are no coincidence once they are less likely than this.
constexpr double coincidence = 1e-24;
constexpr int64_t probe_height = 8;
constexpr double most_probe_launches = 64;

/// Something that must change the tokens when it changes.
struct Source {
  std::string_view name;
  Fresh fresh;
  bool on_device;  ///< A graph sees it change.
};

/// None for a target that keeps its own random state.
std::vector<Source> sources_of(const Contract& contract) {
  if (contract.takes("uniforms")) return {{"uniforms", {.seed = true}, true}};
  std::vector<Source> sources;
  if (contract.takes("seeds")) {
    sources.push_back({"seeds", {.seed = true}, !contract.takes_scalar("seed")});
  } else if (contract.takes("seed")) {
    sources.push_back({"seed", {.seed = true}, !contract.takes_scalar("seed")});
  }
  if (contract.takes("offset"))
    sources.push_back({"offset", {.offset = true}, !contract.takes_scalar("offset")});
  return sources;
}

/// Asks whether a few rows ever get other tokens. A sound sampler answers in its second launch or soon after.
class Probe {
 public:
  Probe(const Recipe& recipe, const Contract& contract, const Subjects& subjects, Launcher& launcher)
      : redraws_(recipe, contract, subjects, probe_height, launcher) {
    double log_chance = 0;
    for (int64_t row = 0; row < redraws_.height(); ++row)
      log_chance += std::log(subjects[row % std::ssize(subjects)].chances.likeliest);
    if (log_chance * most_probe_launches < std::log(coincidence))
      repeats_ = static_cast<int>(std::ceil(std::log(coincidence) / log_chance));
  }

  /// False for rows so peaked that equal tokens would prove nothing.
  bool is_telling() const { return repeats_ > 0; }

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
            fmt::format("{} {} drew the same {} tokens, which has a chance under {:g}", repeats_ + 1, runs,
                        redraws_.height(), coincidence),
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

  Redraws redraws_;
  int repeats_ = 0;
};

std::optional<Failure> check_sources(Probe& probe, const std::vector<Source>& sources,
                                     const Contract& contract) {
  for (const Source& source : sources) {
    if (!probe.launches_vary(source.fresh)) {
      return probe.stuck(source.fresh.seed ? "seed-ignored" : "offset-ignored",
                         fmt::format("launches, each with a new `{}`,", source.name));
    }
    if (contract.capturable && source.on_device && !probe.replays_vary(source.fresh)) {
      return probe.stuck("frozen-in-graph",
                         fmt::format("replays of a graph, each with a new `{}`,", source.name));
    }
  }
  if (sources.empty() && contract.capturable && !probe.replays_vary({}))
    return probe.stuck("frozen-in-graph", "replays of a graph");
  return std::nullopt;
}

Failure misdrawn(const Subject& subject, const Bin& bin, Hits seen) {
  constexpr std::size_t most_named = 6;
  const std::size_t count = bin.tokens.size();
  std::string tokens = fmt::format("token{} {}", count > 1 ? "s" : "",
                                   fmt::join(std::span(bin.tokens).first(std::min(count, most_named)), ", "));
  if (count > most_named)
    tokens += fmt::format(" and {} more up to {}", count - most_named, bin.tokens.back());
  const std::string low = fmt::format("{:.3g}", 100 * bin.chance.low);
  const std::string high = fmt::format("{:.3g}", 100 * bin.chance.high);
  const std::string expected = low == high ? low + " %" : fmt::format("{} to {} %", low, high);
  const std::string actual = fmt::format(
      "{:.3g} % ({} of {})", 100 * static_cast<double>(seen.hits) / static_cast<double>(seen.draws),
      seen.hits, seen.draws);
  return {Check::distribution, "frequencies",
          fmt::format("row {}: {} must get {} of the draws; got {}", subject.row, tokens, expected, actual),
          expected, actual};
}

/// The hits of every subject's bins, in their order.
std::vector<Hits> count_hits(Redraws& redraws, const Subjects& subjects, int64_t draws) {
  std::vector<std::vector<int64_t>> by_token(subjects.size(),
                                             std::vector<int64_t>(subjects[0].possible.size()));
  std::vector<int64_t> totals(subjects.size());
  for (int64_t made = 0; made < draws; made += redraws.height()) {
    const std::vector<int> tokens = redraws.launch({.seed = true, .offset = true});
    for (std::size_t row = 0; row < tokens.size(); ++row) {
      ++by_token[row % subjects.size()][tokens[row]];
      ++totals[row % subjects.size()];
    }
  }
  std::vector<Hits> hits;
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    for (const Bin& bin : subjects[i].chances.bins) {
      Hits& seen = hits.emplace_back(Hits{0, totals[i]});
      for (const int token : bin.tokens) seen.hits += by_token[i][token];
    }
  }
  return hits;
}

Verdict check_frequencies(Redraws& redraws, const Subjects& subjects, int64_t trials) {
  std::vector<Chance> chances;
  std::vector<std::pair<const Subject*, const Bin*>> owners;
  for (const Subject& subject : subjects) {
    for (const Bin& bin : subject.chances.bins) {
      chances.push_back(bin.chance);
      owners.emplace_back(&subject, &bin);
    }
  }
  const auto draw = [&](int64_t draws) { return count_hits(redraws, subjects, draws); };
  if (const auto deviation = find_deviation(chances, trials, draw)) {
    const auto [subject, bin] = owners[deviation->bin];
    return Verdict::fail(misdrawn(*subject, *bin, deviation->seen));
  }

  const int64_t launches = (trials + redraws.height() - 1) / redraws.height();
  const int64_t draws_each = launches * (redraws.height() / std::ssize(subjects));
  double least = 1;
  for (const Subject& subject : subjects) {
    double in_any_bin = 0;
    for (const Bin& bin : subject.chances.bins)
      in_any_bin = std::max(in_any_bin, least_shift(bin.chance, draws_each, chances.size()));
    least = std::min(least, in_any_bin);
  }
  return {.least_shift = least < 1 ? least : 0};
}

}  // namespace

Verdict check_trials(const Recipe& recipe, const Contract& contract, Launcher& launcher) {
  const Subjects subjects = subjects_of(recipe, contract);
  if (subjects.empty()) return Verdict::pass();

  const std::vector<Source> sources = sources_of(contract);
  Probe probe(recipe, contract, subjects, launcher);
  // A target that takes no seed has not promised that a second call draws afresh, so it must be seen to.
  if (sources.empty() && !(probe.is_telling() && probe.launches_vary({}))) return Verdict::pass();
  if (probe.is_telling()) {
    if (auto failure = check_sources(probe, sources, contract)) return Verdict::fail(std::move(*failure));
  }
  Redraws redraws(recipe, contract, subjects, recipe.trials, launcher);
  return check_frequencies(redraws, subjects, recipe.trials);
}

}  // namespace warpsift::sampler
