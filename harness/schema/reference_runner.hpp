#pragma once

#include <warpsift/target.h>

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "generators/domains/expansion.hpp"

namespace warpsift::schema {

/// The values of the outputs and of the tensors changed in place, by argument index. They cover the real
/// rows.
using Results = std::map<std::size_t, Values>;

/// Whether the reference left this element unassigned, so that any value is right.
bool is_unspecified(double value);

/// The fault lies with the reference or the schema, and not with the kernel.
struct Mistake : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How a run of a reference ended: one of the ABI's statuses, and its message.
struct ReferenceStatus {
  int32_t status = WARPSIFT_OK;
  std::string message;
};

/// Calls the verb "reference". `elements` is the size of the case's largest tensor.
using CallReference = std::function<ReferenceStatus(std::span<const warpsift_argument>, int64_t elements)>;

/// Runs the reference of an op on the real rows of a case. It caches the latest answer, because checks launch
/// the same case several times.
class ReferenceRunner {
 public:
  /// The contract must outlive it. `call` is not needed for an op that comes with warpsift.
  explicit ReferenceRunner(const Contract& contract, CallReference call = nullptr);

  /// Makes this the current case, and runs the reference without errors. Throws Mistake, or CaseEnded if the
  /// reference declines.
  void prepare(const Recipe& recipe);

  const Expansion& expansion() const { return *expansion_; }
  /// The answer without errors. Where several answers are right, it holds the reference's own choice.
  const Results& answer() const { return answer_; }
  /// The reference's message about the latest results of the target that it was given.
  const std::string& remark() const { return remark_; }

  /// Whether to test that the reference is deterministic. It is true only for the first few calls.
  bool should_test_determinism() { return determinism_tests_left_-- > 0; }

  /// Runs the reference with the simulated errors of run number `run`, or with none for 0. The reference gets
  /// the target's choices from `actual`, if that is not null. Gives nothing if it fails under those errors.
  std::optional<Results> run(int64_t run, const Results* actual);

 private:
  const Contract& contract_;
  CallReference call_;
  Recipe recipe_;
  std::optional<Expansion> expansion_;
  Results answer_;
  std::string remark_;
  int64_t determinism_tests_left_ = 32;
};

/// Such as "tokens = 2, hidden = 8, bfloat16".
std::string describe_case(const Expansion& expansion);

}  // namespace warpsift::schema
