// Tests whether random outcomes fall into a few bins as often as they should. It knows no op.
//
// A screening round finds the bin that deviates most, and a second round of fresh draws must confirm it. The
// tests use exact binomial tails. These also bound draws whose chances differ within a bin's range, and bins
// may overlap.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace warpsift {

/// The range in which a correct kernel's chance of hitting a bin lies.
struct Chance {
  double low = 0;
  double high = 1;
};

/// How often a bin was hit, of the independent draws that could have hit it.
struct Hits {
  int64_t hits = 0;
  int64_t draws = 0;
};

/// The significance level of each round, which is its chance of a false alarm. With these values, a run needs
/// 10^13 tests before its chance of one reaches 10^-9. The first level is lax, because every test pays for
/// the first round and few for the second.
struct SignificanceLevels {
  double screening = 1e-2;
  double confirmation = 1e-20;
};

/// The second round has up to this many steps, each with as many draws as the first round. It ends once the
/// deviation is confirmed.
inline constexpr int64_t confirmation_steps = 4;

/// A bin that was hit too often or too seldom in both rounds, with its hits in the second.
struct Deviation {
  std::size_t bin;
  Hits seen;
};

/// Makes about `draws` draws that it has not made before, and gives the hits of each bin.
using DrawAfresh = std::function<std::vector<Hits>(int64_t draws)>;

/// The bin that deviates most, if the evidence is enough.
std::optional<Deviation> find_deviation(std::span<const Chance> bins, int64_t draws, const DrawAfresh& draw,
                                        SignificanceLevels levels = {});

/// The least probability mass that the test detects at least 98 times in 100 when it is moved into or out of
/// a bin. The bin is one of `bins`, with this chance and this many draws in the first round.
double least_shift(Chance chance, int64_t draws, std::size_t bins, SignificanceLevels levels = {});

}  // namespace warpsift
