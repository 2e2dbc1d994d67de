#include "harness/probe/trials.hpp"

#include <algorithm>

#include "harness/supervisor/triage/shrinker.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"

namespace warpsift::probing {
namespace {

constexpr int64_t small_elements = 1 << 10;
constexpr int64_t large_elements = 1 << 20;
constexpr int64_t cases_in_series = int64_t{1} << 32;
/// How many cases are drawn for each one that is wanted, before the search is given up.
constexpr int64_t small_draws_per_case = 96;
constexpr int64_t large_draws_per_case = 8;
constexpr int64_t least_small_draws = 1024;
/// After this many refusals and no result, further cases are unlikely to get a result.
constexpr std::size_t most_refusals = 32;
constexpr int most_shrinking_launches = 100;

bool is_refusal(const Failure& failure) {
  return failure.check == Check::error || (failure.check == Check::graph && failure.rule == "capture");
}

std::string one_line(std::string text) {
  // Under a contract that the target never declared, the input is not known to be valid.
  constexpr std::string_view preamble = "a valid input was refused: ";
  if (text.starts_with(preamble)) text.erase(0, preamble.size());
  text.erase(text.find_last_not_of("\n ") + 1);
  return text.substr(text.rfind('\n') + 1);
}

void add_failure(Trial& trial, const Case& value, const Reply& reply) {
  const Failure& failure = *reply.verdict->failure;
  const bool fatal = reply.worker_lost || failure.check == Check::crash || failure.check == Check::hang;
  const Standing standing = fatal                 ? Standing::crashed
                            : is_refusal(failure) ? Standing::refused
                                                  : Standing::wrong;
  trial.failed.push_back(value);
  if (trial.culprit && standing <= trial.standing) return;
  trial.standing = standing;
  trial.summary = one_line(failure.summary);
  trial.culprit = value;
  trial.check = failure.check;
}

void add_reply(Trial& trial, const Case& value, const Reply& reply) {
  const Verdict& verdict = *reply.verdict;
  if (verdict.failure) return add_failure(trial, value, reply);
  if (verdict.ran()) {
    trial.passed.push_back(value);
    if (verdict.outcome == Outcome::undecided) trial.undecided.push_back(value);
    if (!trial.culprit) trial.standing = Standing::holds;
  } else if (verdict.outcome == Outcome::declined) {
    if (trial.declined++ == 0) trial.why_declined = "it declines the call: " + one_line(verdict.reason);
    if (trial.standing != Standing::untried) return;
    trial.standing = Standing::refused;
    trial.summary = trial.why_declined;
  } else if (trial.standing == Standing::untried) {
    trial.summary = one_line(verdict.reason);
  }
}

bool has_ended(const Trial& trial, Until until) {
  if (trial.standing == Standing::crashed) return true;
  if (until == Until::the_end || !trial.culprit) return false;
  // A capture that failed may leave the stream unusable, and later cases would be blamed for that.
  return until == Until::any_failure || trial.misbehaved() || trial.check == Check::graph ||
         (trial.passed.empty() && trial.failed.size() >= most_refusals);
}

}  // namespace

Trials::Trials(Worker& worker, const Plan& plan, std::size_t entry)
    : worker_(worker), whole_(plan), entry_(entry), plan_(plan) {
  plan_.entries = {plan.entries[entry]};
}

Trials::~Trials() { worker_.follow(whole_); }

Cases Trials::draw(const Contract& contract, Scale scale, int64_t count, int64_t series,
                   const std::function<bool(const Case&)>& wanted) const {
  const bool small = scale == Scale::small;
  Plan plan = with_contract(plan_, 0, contract);
  plan.max_elements = small ? small_elements : std::min(large_elements, whole_.max_elements);
  plan.min_elements = small ? 1 : plan.max_elements;
  const int64_t draws =
      small ? std::max(count * small_draws_per_case, least_small_draws) : count * large_draws_per_case;
  Cases cases;
  try {
    for (int64_t i = 0; i < draws && std::ssize(cases) < count; ++i) {
      Case value = case_at(plan, {0, series * cases_in_series + i});
      if (!wanted || wanted(value)) cases.push_back(std::move(value));
    }
  } catch (const InputError&) {
    // The contract's limits allow no case of this size.
  }
  return cases;
}

void Trials::follow(const Contract& contract) {
  plan_.entries[0].contract = contract;
  worker_.follow(plan_);
}

Reply Trials::run_one(const Case& value) {
  if (interrupted()) throw Interrupted{};
  worker_.ensure_started();
  Reply reply;
  try {
    reply = worker_.run(0, value);
  } catch (const CannotRun& error) {
    // A kernel that writes over the worker's memory may kill it only after the call has returned.
    worker_.stop();
    const std::string_view explanation = error.what();
    reply = {.verdict = Verdict::fail(
                 {Check::crash, "", std::string(explanation.substr(0, explanation.find(":\n")))}),
             .worker_lost = true};
  }
  if (reply.worker_lost)
    losses_ += reply.verdict->failure && reply.verdict->failure->check == Check::hang ? 2 : 1;
  return reply;
}

void Trials::recover() {
  if (!control_) return;
  follow(control_->first);
  if (run_one(control_->second).verdict->failure) worker_.stop();
}

void Trials::extend(Trial& trial, const Contract& contract, const Cases& cases, Until until) {
  if (cases.empty() || has_ended(trial, until)) return;
  follow(contract);
  for (const Case& value : cases) {
    const Reply reply = run_one(value);
    add_reply(trial, value, reply);
    if (reply.entry_unusable || reply.worker_lost || has_ended(trial, until)) break;
  }
  if (!control_ && trial.holds()) control_ = {contract, trial.passed.front()};
  if (trial.culprit && trial.check != Check::oracle && trial.standing != Standing::crashed) recover();
}

Trial Trials::run(const Contract& contract, const Cases& cases, Until until) {
  Trial trial;
  extend(trial, contract, cases, until);
  return trial;
}

Case Trials::shrunk(const Contract& contract, const Trial& trial) {
  if (trial.standing == Standing::crashed || trial.check == Check::graph) return *trial.culprit;
  struct Enough {};
  int launches = 0;
  follow(contract);
  CaseShrinker shrinker(*trial.culprit, contract, [&](const Case& candidate) {
    const Reply reply = run_one(candidate);
    if (reply.worker_lost || ++launches > most_shrinking_launches) throw Enough{};
    return reply.verdict->failure && reply.verdict->failure->check == trial.check;
  });
  try {
    shrinker.finish();
  } catch (const Enough&) {
    // The best case so far will do.
  }
  return shrinker.best();
}

}  // namespace warpsift::probing
