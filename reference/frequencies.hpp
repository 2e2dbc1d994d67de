// Whether random outcomes fall into a few bins as often as they should. It knows no op.
//
// A first round of draws names a suspect, and a second round of fresh ones must convict it. Tails are exact
// and binomial. They also bound draws whose chances differ within a bin's range, and bins may overlap.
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

/// The chance that each round wrongs a correct kernel. With these, a run needs 10^13 tests to reach 10^-9.
/// The first is lax, because every test pays for the first round and few for the second.
struct Levels {
  double suspicion = 1e-2;
  double conviction = 1e-20;
};

/// The second round has up to this many steps, each with the draws of the first. It ends once it convicts.
inline constexpr int64_t conviction_factor = 4;

/// A bin that was hit too often or too seldom in both rounds, with its hits in the second.
struct Deviation {
  std::size_t bin;
  Hits seen;
};

/// Makes about `draws` draws that it has not made before, and gives the hits of each bin.
using DrawAfresh = std::function<std::vector<Hits>(int64_t draws)>;

/// The bin that deviates most, if the evidence is enough.
std::optional<Deviation> find_deviation(std::span<const Chance> bins, int64_t draws, const DrawAfresh& draw,
                                        Levels levels = {});

/// A mass that is found at least 98 times in 100 when it is moved into or out of a bin with this chance and
/// this many first-round draws, one of `bins`.
double least_shift(Chance chance, int64_t draws, std::size_t bins, Levels levels = {});

}  // namespace warpsift
