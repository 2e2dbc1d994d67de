#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/op.hpp"

namespace warpsift {

/// A selected entry point of the target, with its contract as overridden.
struct Entry {
  std::string name;
  std::shared_ptr<const Op> op;
  Contract contract;
  std::vector<Case> samples;  ///< Saved cases that the fuzzer may vary.

  void fields(Field& field);
};

/// Everything that decides which cases a run makes. The supervisor and its workers hold the same plan, so the
/// supervisor can rebuild any case from its index or from the fuzzer's input, even after the worker has died.
struct Plan {
  uint64_t seed = 0;
  int64_t min_elements = 1;  ///< The range of a case's size budget.
  int64_t max_elements = 1;
  std::vector<Entry> entries;
  int64_t max_fuzz_elements = 1;  ///< `fuzz` may go past `max_elements` up to this, as its time allows.

  void fields(Field& field);
};

/// Identifies one generated case.
struct Origin {
  std::size_t entry = 0;
  int64_t index = -1;          ///< Its index among the cases of `check`, or -1 for a case of the fuzzer.
  std::vector<uint8_t> bytes;  ///< The fuzzer's input: size constraints, and then choices.
};

/// A case with a larger budget than this spends most of its time in the reference, not in waiting for the
/// device.
inline constexpr int64_t large_budget = 1 << 13;

/// The least size budget of a case.
int64_t least_budget(const Plan& plan, const Entry& entry);

/// Draws the size budget of a case, which is always the first choice.
int64_t draw_budget(const Plan& plan, const Entry& entry, Choices& choices);

/// Draws a case for an entry point.
Case draw_case(const Plan& plan, const Entry& entry, Choices& choices);
/// The same, once the budget has been chosen.
Case draw_case(const Plan& plan, const Entry& entry, Choices& choices, int64_t budget);

/// The case that `origin` names.
Case case_at(const Plan& plan, const Origin& origin);

}  // namespace warpsift
