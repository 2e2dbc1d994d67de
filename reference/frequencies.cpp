#include "reference/frequencies.hpp"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <cmath>

namespace warpsift {
namespace {

using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;

/// The chance of `hits` or more.
double at_least(int64_t hits, int64_t draws, double chance) {
  if (hits == 0) return 1;
  return boost::math::ibeta(static_cast<double>(hits), static_cast<double>(draws - hits + 1), chance,
                            InDouble());
}

/// The greatest chance that a correct kernel has of a count so high, or so low.
double tail(Hits seen, Chance chance, bool high) {
  return high ? at_least(seen.hits, seen.draws, chance.high)
              : at_least(seen.draws - seen.hits, seen.draws, 1 - chance.low);
}

/// Each bin has two tails, and all share the level.
double level_of_one_tail(SignificanceLevels levels, std::size_t bins) {
  return levels.screening / (2 * static_cast<double>(bins));
}

/// The steps of the second round share its level.
double level_of_one_step(SignificanceLevels levels) { return levels.confirmation / confirmation_steps; }

}  // namespace

std::optional<Deviation> find_deviation(std::span<const Chance> bins, int64_t draws, const DrawAfresh& draw,
                                        SignificanceLevels levels) {
  const std::vector<Hits> first = draw(draws);
  std::optional<std::size_t> suspect;
  bool too_high = false;
  double least = level_of_one_tail(levels, bins.size());
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    for (const bool high : {true, false}) {
      if (const double chance = tail(first[bin], bins[bin], high); chance < least) {
        least = chance;
        suspect = bin;
        too_high = high;
      }
    }
  }
  if (!suspect) return std::nullopt;
  Hits second;
  for (int64_t step = 0; step < confirmation_steps; ++step) {
    const Hits more = draw(draws)[*suspect];
    second = {second.hits + more.hits, second.draws + more.draws};
    if (tail(second, bins[*suspect], too_high) < level_of_one_step(levels))
      return Deviation{*suspect, second};
  }
  return std::nullopt;
}

double least_shift(Chance chance, int64_t draws, std::size_t bins, SignificanceLevels levels) {
  // Hoeffding's inequality bounds both how far the critical count lies out and how far a count strays.
  const auto needed = [](double level, int64_t count) {
    const auto stray = [&](double odds) {
      return std::sqrt(-std::log(odds) / (2 * static_cast<double>(count)));
    };
    return stray(level) + stray(0.01);
  };
  return chance.high - chance.low +
         std::max(needed(level_of_one_tail(levels, bins), draws),
                  needed(level_of_one_step(levels), confirmation_steps * draws));
}

}  // namespace warpsift
