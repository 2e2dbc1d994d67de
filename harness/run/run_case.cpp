#include "harness/run/run_case.hpp"

#include <fmt/format.h>

#include "harness/run/cases.hpp"
#include "harness/run/guards.hpp"
#include "harness/run/pieces.hpp"
#include "harness/run/snapshot.hpp"

namespace warpsift {
namespace {

/// How often the control of a comparison must pass, on a target that may give other results each time.
constexpr int controls_if_unrepeatable = 8;

/// A failure whose evidence is one element that differs between two calls.
Verdict disagreement(Failure failure, const Snapshot::Difference& difference, int64_t call, int64_t control) {
  Verdict verdict = Verdict::fail(std::move(failure));
  verdict.witness = {call, control, difference.tensor, difference.index, difference.index};
  return verdict;
}

Verdict unrepeated(const Snapshot::Difference& difference, int64_t first, int64_t second) {
  return disagreement({Check::repeat, "same-input",
                       fmt::format("{} is {} in one launch, and {} in the next with the same input",
                                   difference.element, difference.then, difference.now),
                       difference.then, difference.now},
                      difference, first, second);
}

/// Runs the steps of a kernel's case. The `padding`, `graph` and `history` checks each compare a run with a
/// control, which is the same recipe with harmless padding or in a plain launch. A failure that the control
/// shows too is reported under the `oracle` check.
class KernelRun {
 public:
  KernelRun(const Op& op, const Contract& contract, Launcher& launcher, Features& features)
      : op_(op), contract_(contract), launcher_(launcher), features_(features) {}

  Verdict step(const Step& step, const Op::Recipe& recipe) {
    if (step.action == Action::replay) {
      features_.note("graph replay");
      return against_plain_launch(recipe, [&] { launcher_.replay(); },
                                  {Check::graph, "replay", "in a replayed graph", "in a plain launch"});
    }
    if (step.launches > 1) {
      features_.note("burst");
      return against_plain_launch(
          recipe, [&] { launcher_.burst(step.launches); },
          {Check::history, "burst", "after a burst of launches without a sync", "in a single launch"});
    }
    if (step.keeps_workspace) {
      features_.note("stale workspace");
      return against_plain_launch(recipe, [&] { launcher_.launch_on(workspace_); },
                                  {Check::history, "stale-workspace",
                                   "on the workspace that an earlier launch left", "on a fresh one"});
    }
    // Engines warm a kernel up before they capture it, and kernels rely on that.
    Verdict verdict = launch_with_control(recipe);
    if (step.action == Action::capture && !verdict.failure) {
      expand(recipe);
      launcher_.capture();
    }
    return verdict;
  }

  /// Launches the previous step's recipe again, and fails if any result has other bits.
  Verdict repeat(const Op::Recipe& recipe) {
    const Snapshot first(*call_);
    const int64_t first_call = launcher_.latest_call();
    Verdict verdict = launch(recipe, &first);
    const auto difference = verdict.failure || repeated_ ? std::nullopt : first.first_difference(*call_);
    return difference ? unrepeated(*difference, first_call, launcher_.latest_call()) : verdict;
  }

  /// Runs the op's own further checks. Their launches have other sizes than the case, so the target may
  /// decline them.
  Verdict follow_up(const Op::Recipe& recipe) {
    try {
      return op_.follow_up(recipe, contract_, launcher_, features_);
    } catch (CaseEnded& ended) {
      return ended.verdict.outcome == Outcome::declined ? Verdict::pass() : std::move(ended.verdict);
    }
  }

 private:
  /// What differs between a run and its control, as the finding words it.
  struct Variation {
    Check check;
    const char* rule;
    const char* varied;
    const char* control;
  };

  void expand(const Op::Recipe& recipe) {
    call_ = &launcher_.new_unread_call();
    op_.expand(recipe, contract_, *call_);
  }

  Verdict judge(const Op::Recipe& recipe) {
    if (op_.judge != nullptr) return op_.judge(recipe, contract_, *call_, features_);
    return op_.judge_by_reference(recipe, contract_, launcher_.reference(), *call_, features_);
  }

  /// Expands the recipe, launches it with `run` and judges the result. `passed` is the result of an earlier
  /// run that passed, if there is one. A result with the same bits is not judged again.
  Verdict judged(const Op::Recipe& recipe, const std::function<void()>& run,
                 const Snapshot* passed = nullptr) {
    if (op_.prepare != nullptr) op_.prepare(recipe, launcher_.reference());
    expand(recipe);
    run();
    repeated_ = passed != nullptr && passed->is_repeated_by(*call_);
    Verdict verdict = repeated_ ? Verdict::pass() : judge(recipe);
    if (const std::vector<PoisonedRun> poisoned = surviving_poison(*call_); !poisoned.empty()) {
      if (auto failure = confirmed_unwritten(recipe, run, poisoned))
        verdict = Verdict::fail(std::move(*failure));
    }
    if (verdict.failure) verdict.failure->summary += far_note(*call_);
    return verdict;
  }

  /// A right result may have the bits of poison. Only an element that also keeps another fill is unwritten.
  std::optional<Failure> confirmed_unwritten(const Op::Recipe& recipe, const std::function<void()>& run,
                                             const std::vector<PoisonedRun>& poisoned) {
    expand(recipe);
    call_->refill_outputs(second_poison);
    run();
    const std::optional<PoisonedRun> element = surviving_again(*call_, poisoned);
    if (!element) return std::nullopt;
    // The finding shows the usual poison, as its repro will.
    const Call::Argument& argument = call_->arguments()[element->argument];
    std::byte* const after = call_->storage_after(argument);
    for (const PoisonedRun& each : poisoned) {
      if (each.argument == element->argument) std::fill(after + each.begin, after + each.end, poison);
    }
    return never_written(*call_, *element);
  }

  Verdict launch(const Op::Recipe& recipe, const Snapshot* passed = nullptr) {
    return judged(
        recipe, [&] { launcher_.launch("run"); }, passed);
  }

  Verdict launch_with_control(const Op::Recipe& recipe) {
    Verdict verdict = launch(recipe);
    if (!verdict.failure && !contract_.repeatable) return verdict;
    const std::optional<Op::Recipe> quiet = op_.with_quiet_padding(recipe);
    if (!quiet) return verdict;
    return compare(std::move(verdict), [&](const Snapshot*) { return launch(*quiet); },
                   {Check::padding, "padding-leak", "with garbage in padding rows or unused slots",
                    "with quiet padding"});
  }

  Verdict against_plain_launch(const Op::Recipe& recipe, const std::function<void()>& run,
                               const Variation& variation) {
    Verdict verdict = judged(recipe, run);
    if (!verdict.failure && !contract_.repeatable) return verdict;
    if (verdict.failure)
      return compare(
          std::move(verdict), [&](const Snapshot*) { return launch_with_control(recipe); }, variation);
    return compare(
        std::move(verdict), [&](const Snapshot* passed) { return launch(recipe, passed); }, variation);
  }

  /// Compares the run that has just ended with `verdict` against its control. If that run passed, `control`
  /// is given a snapshot of its result.
  Verdict compare(Verdict verdict, const std::function<Verdict(const Snapshot*)>& control,
                  const Variation& variation) {
    const int64_t varied_call = launcher_.latest_call();
    if (verdict.failure) {
      verdict.witness.call = varied_call;
      for (int i = 0; i < (contract_.repeatable ? 1 : controls_if_unrepeatable); ++i) {
        if (Verdict controlled = control(nullptr); controlled.failure) return controlled;
      }
      Failure& failure = *verdict.failure;
      failure = {variation.check,
                 variation.rule,
                 fmt::format("{} (only {}; right {})", failure.summary, variation.varied, variation.control),
                 failure.expected,
                 failure.actual,
                 failure.detail};
      return verdict;
    }

    const Snapshot varied(*call_);
    if (Verdict controlled = control(&varied); controlled.failure) return controlled;
    if (repeated_) return verdict;
    const auto difference = varied.first_difference(*call_);
    if (!difference) return verdict;
    // If the control differs from itself too, the failure belongs to the `repeat` check.
    for (int i = 0; i < controls_if_unrepeatable; ++i) {
      const Snapshot earlier(*call_);
      const int64_t earlier_call = launcher_.latest_call();
      if (Verdict controlled = control(nullptr); controlled.failure) return controlled;
      if (const auto drift = earlier.first_difference(*call_))
        return unrepeated(*drift, earlier_call, launcher_.latest_call());
    }
    return disagreement({variation.check, variation.rule,
                         fmt::format("{} is {} {}, but {} {}", difference->element, difference->then,
                                     variation.varied, difference->now, variation.control),
                         difference->now, difference->then},
                        *difference, varied_call, launcher_.latest_call());
  }

  const Op& op_;
  const Contract& contract_;
  Launcher& launcher_;
  Features& features_;
  Call* call_ = nullptr;
  bool repeated_ = false;  // The latest run left the bits of the snapshot that it was given.
  std::vector<std::byte> workspace_;
};

/// Whether a step is a plain launch, and the same as the one before it.
bool is_repeat(const std::vector<Step>& steps, std::size_t index) {
  const Step& step = steps[index];
  return index > 0 && step == steps[index - 1] && step == Step{Action::launch, step.real_rows, step.data};
}

Verdict run_steps(const Case& value, const Contract& contract, Launcher& launcher, Features& features) {
  const Op& op = op_of(value);
  try {
    if (op.run != nullptr) return op.run(value.recipe, contract, launcher, features);
    KernelRun run(op, contract, launcher, features);
    Verdict result;
    for (std::size_t i = 0; i < value.steps.size(); ++i) {
      const Step& step = value.steps[i];
      const Op::Recipe recipe = recipe_at(value, step, contract);
      const bool repeats = contract.repeatable && is_repeat(value.steps, i);
      Verdict verdict = repeats ? run.repeat(recipe) : run.step(step, recipe);
      if (verdict.failure) return verdict;
      if (verdict.outcome != Outcome::passed) result = std::move(verdict);
    }
    if (op.follow_up == nullptr) return result;
    Verdict further = run.follow_up(recipe_at(value, value.steps.front(), contract));
    if (further.failure || !further.ran()) return further;
    result.least_shift = further.least_shift;
    return result;
  } catch (CaseEnded& ended) {
    return std::move(ended.verdict);
  }
}

bool is_refusal(const Verdict& verdict) { return verdict.failure && verdict.failure->check == Check::error; }

/// Where the target refuses a case, tries it without the things that the target never declared.
Verdict run_as_accepted(const Case& value, const Contract& contract, Launcher& launcher, Features& features) {
  Verdict refusal = run_steps(value, contract, launcher, features);
  if (!is_refusal(refusal) || contract.may_refuse.empty()) return refusal;
  refusal.witness.call = launcher.latest_call();
  for (auto& [recipe, left_out] : op_of(value).without_refusable(value.recipe, contract)) {
    Case plainer = value;
    plainer.recipe = std::move(recipe);
    Verdict verdict = run_steps(plainer, contract, launcher, features);
    if (is_refusal(verdict)) continue;
    if (!verdict.ran()) return verdict;
    verdict.refused = std::move(left_out);
    verdict.reason = refusal.failure->summary;
    return verdict;
  }
  return refusal;
}

}  // namespace

Verdict run_case(const Case& value, const Contract& contract, Launcher& launcher, Features& features) {
  for (const Case& earlier : value.after) {
    if (Verdict verdict = run_as_accepted(earlier, contract, launcher, features); verdict.failure)
      return verdict;
  }
  Verdict verdict = run_as_accepted(value, contract, launcher, features);
  if (verdict.failure && !value.after.empty()) {
    verdict.failure->check = Check::history;
    verdict.failure->summary +=
        fmt::format(" (after {} earlier in the same process)",
                    value.after.size() == 1 ? "1 case" : fmt::format("{} cases", value.after.size()));
  }
  return verdict;
}

}  // namespace warpsift
