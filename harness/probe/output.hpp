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

Gaps gaps_of(const DescribedEntry& described, const ProbeResult& result);

/// What holds, how the rest fails, and the declaration, as indented lines.
std::string result_text(const DescribedEntry& described, const ProbeResult& result);

/// The same for `--unexplained`: the gaps, and what was seen of each.
std::string gaps_text(const Gaps& gaps, const ProbeResult& result);

/// An item of `entries` in probe.json.
Json result_json(const DescribedEntry& described, const ProbeResult& result, const Gaps& gaps);

}  // namespace warpsift::probing
