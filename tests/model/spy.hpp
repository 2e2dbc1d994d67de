// Shows a test what a target of any op would be given.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/run/cases.hpp"
#include "harness/schema/reference_runner.hpp"

namespace warpsift::test {

/// One argument, as the target gets it.
struct SeenArgument {
  Role role;
  Layout layout;
  int64_t elements;  ///< Without the unused rows of a far tensor.
  bool is_scalar;
  int64_t first;  ///< Its first element, if it is an input of integers.
};

using SeenCall = std::map<std::string, SeenArgument, std::less<>>;

/// A stand-in for a target. It computes nothing, and fills every output with one byte.
class Spy : public Launcher {
 public:
  /// The calls so far.
  std::vector<SeenCall> calls;
  /// Makes each call fill its outputs with another byte.
  bool drifts = false;

  /// Launches a kernel's recipe once and judges it, or plays a planner's history.
  void play(const Op& op, const Op::Recipe& recipe, const Contract& contract);
  /// Runs the op's further checks, whatever the judge would say of the case.
  Verdict follow_up(const Op& op, const Op::Recipe& recipe, const Contract& contract);

  Call& new_call() override;
  void launch(const char* verb) override;
  schema::ReferenceRunner& reference() override { return *reference_; }
  void capture() override {}
  void replay() override { launch("run"); }

 private:
  void answer_as_planner(std::string_view verb);

  Call call_;
  std::optional<schema::ReferenceRunner> reference_;
  bool has_scheduled_ = false;
};

}  // namespace warpsift::test
