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

/// Whether a reference has left this element open.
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

/// Runs the reference of an op on the real rows of its cases. It keeps its latest answer, because the
/// controls of a check ask the same again.
class ReferenceRunner {
 public:
  /// The contract must outlive it. `call` is not needed for an op that comes with warpsift.
  explicit ReferenceRunner(const Contract& contract, CallReference call = nullptr);

  /// Turns to a case and runs the reference exactly. Throws Mistake, or CaseEnded if the reference declines.
  void prepare(const Recipe& recipe);

  const Expansion& expansion() const { return *expansion_; }
  /// The exact answer, in which each output that may be chosen is the reference's own choice.
  const Results& answer() const { return answer_; }
  /// What the reference had to say of the latest results that it was shown.
  const std::string& remark() const { return remark_; }

  /// True the first few times that it is asked.
  bool is_on_probation() { return probation_left_-- > 0; }

  /// Runs the reference with the errors of run number `run`, or exactly for 0. It is shown the target's
  /// choices among `actual`. Gives nothing if it fails under those errors.
  std::optional<Results> run(int64_t run, const Results* actual);

 private:
  const Contract& contract_;
  CallReference call_;
  Recipe recipe_;
  std::optional<Expansion> expansion_;
  Results answer_;
  std::string remark_;
  int64_t probation_left_ = 32;
};

/// Such as "tokens = 2, hidden = 8, bfloat16".
std::string describe_case(const Expansion& expansion);

}  // namespace warpsift::schema
