// What `probe` prints and saves about one entry point.
#pragma once

#include <string>
#include <vector>

#include "harness/probe/result.hpp"
#include "harness/supervisor/target/description.hpp"

namespace warpsift::probing {

/// Where a declaration falls short without a reason. Both lists hold keys for `left_out`.
struct Gaps {
  std::vector<std::string> unexplained;  ///< Dimensions that it leaves out, whether or not they hold.
  std::vector<std::string> undeclared;   ///< Dimensions and rules in which more holds than it declares.

  bool any() const { return !unexplained.empty() || !undeclared.empty(); }
};

Gaps gaps_of(const Offer& offer, const Portrait& portrait);

/// Indented lines without a blank one: what holds, how the rest fails, and the declaration.
std::string portrait_text(const Offer& offer, const Portrait& portrait);

/// The same for `--unexplained`: the gaps, and what was seen of each.
std::string gaps_text(const Gaps& gaps, const Portrait& portrait);

/// An item of `entries` in probe.json.
Json portrait_json(const Offer& offer, const Portrait& portrait, const Gaps& gaps);

}  // namespace warpsift::probing
