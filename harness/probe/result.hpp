// What `probe` has found out about one entry point.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/probe/candidates.hpp"
#include "harness/probe/trials.hpp"

namespace warpsift::probing {

/// One change to the contract that was tried.
struct Attempt {
  Change change;
  Standing standing = Standing::untried;
  std::string summary;     ///< Why it does not hold.
  int64_t passed = 0;      ///< The number of cases that passed.
  bool on_inputs = false;  ///< It admits cases that the contract did not admit before.
  bool adopted = false;    ///< The contract that was found has it.
  Check check = Check::oracle;
};

/// The values of one rule that passed.
struct RuleFit {
  const RuleSpec* rule;
  std::vector<std::string_view> values;  ///< Empty if no case depends on the rule.
  bool hidden = false;                   ///< Cases can rule values out, but not tell the others apart.
  bool on_inputs = false;
};

struct ProbeResult {
  /// The widest and strictest contract that passed, if any did.
  std::optional<Contract> contract;
  std::vector<Attempt> attempts;
  std::vector<RuleFit> rules;
  /// A failure under the declared contract that no choice of conventions excuses. The contract that was found
  /// avoids it by testing less.
  std::string defect;
  std::vector<std::string> remarks;
  std::string obstacle;  ///< Why no case can run here.
};

}  // namespace warpsift::probing
