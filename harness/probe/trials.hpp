// Runs one entry point under contracts that it never declared.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/workers/worker.hpp"
#include "model/names.hpp"

namespace warpsift::probing {

/// What the cases that have run show about a contract.
BOOST_DEFINE_ENUM_CLASS(
    Standing, holds,
    unproven,  ///< They passed, but probably would have even if it did not hold.
    refused,   ///< The target raised, returned an error or declined, and gave no wrong result.
    wrong,
    crashed,  ///< A call hung, or cost the process or the device.
    untried);

using Cases = std::vector<Case>;

/// How some cases ended under one contract.
struct Trial {
  Standing standing = Standing::untried;
  std::string summary = "no case has it";  ///< Why it does not hold, on one line.
  std::optional<Case> culprit;             ///< The case that the summary is about, if one failed.
  Check check = Check::oracle;             ///< The check that it failed.
  Cases passed;
  Cases undecided;  ///< These are among the passed ones too.
  Cases failed;
  int64_t declined = 0;
  std::string why_declined;

  bool holds() const { return standing == Standing::holds; }
  /// Whether the target misbehaved, which no further case can make worse.
  bool misbehaved() const { return standing == Standing::wrong || standing == Standing::crashed; }
};

/// Small cases find most failures cheaply. Kernels switch algorithms with size, so large ones are needed too.
enum class Scale { small, large };

/// The kind of failure that ends a trial. A crash always ends it.
enum class Until { any_failure, wrong_result, the_end };

class Trials {
 public:
  /// `worker` follows `plan` again once this object is gone.
  Trials(Worker& worker, const Plan& plan, std::size_t entry);
  Trials(const Trials&) = delete;
  ~Trials();

  const Op& op() const { return *whole_.entries[entry_].op; }

  /// Up to `count` generated cases, of those that are `wanted`. Another `series` gives other cases.
  Cases draw(const Contract& contract, Scale scale, int64_t count, int64_t series = 0,
             const std::function<bool(const Case&)>& wanted = nullptr) const;

  /// Runs more cases of a trial, unless it has ended.
  void extend(Trial& trial, const Contract& contract, const Cases& cases, Until until);
  Trial run(const Contract& contract, const Cases& cases, Until until);

  /// Shrinks the trial's culprit, so that it keeps less that is irrelevant to the failure.
  Case shrunk(const Contract& contract, const Trial& trial);

  /// The number of workers lost so far. One that hung counts twice, because of the time that it took.
  int losses() const { return losses_; }

 private:
  void follow(const Contract& contract);
  Reply run_one(const Case& value);
  /// Replaces the worker if a failure has left it unable to pass a case that it passed before.
  void recover();

  Worker& worker_;
  const Plan& whole_;
  std::size_t entry_;
  Plan plan_;
  std::optional<std::pair<Contract, Case>> control_;
  int losses_ = 0;
};

}  // namespace warpsift::probing
