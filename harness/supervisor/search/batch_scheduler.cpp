#include "harness/supervisor/search/batch_scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/supervisor/verdict/sample.hpp"

namespace warpsift {
namespace {

/// Each batch costs a round trip to the worker, so batches are longer while many cases are left.
constexpr int64_t batch_size = 25;
constexpr int64_t longest_batch = 500;
constexpr int64_t fewest_long_batches = 200;

/// Each lost worker or hang adds a penalty, and a round ends when the penalties reach its allowance. Each
/// further round allows more.
constexpr int64_t first_allowance = 100;
constexpr int64_t allowance_growth = 4;
constexpr int64_t hang_penalty = 20;
/// One timeout ends the first round, so that it is investigated before the run waits for a second one.
constexpr int64_t timeout_penalty = first_allowance;
/// An entry point that has spent this long on timeouts gets no further round, and leaves the run incomplete.
constexpr Seconds most_time_hung{600};

/// In each round, an entry point keeps this many failures with their cases. Later ones keep only what is
/// needed to count them.
constexpr std::size_t most_whole_failures = 5000;

}  // namespace

BatchScheduler::BatchScheduler(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                               const std::vector<int64_t>& cases, Classifiers classifiers, bool fail_fast)
    : target_(target),
      workers_(workers),
      builder_(builder),
      classifiers_(std::move(classifiers)),
      fail_fast_(fail_fast) {
  for (const int64_t count : cases) {
    lanes_.push_back({.outcomes = std::vector<std::optional<Outcome>>(count),
                      .limit = count,
                      .allowance = first_allowance});
  }
}

int64_t BatchScheduler::batches_left() const {
  int64_t batches = 0;
  for (const Lane& lane : lanes_) batches += (lane.end() - lane.counted + batch_size - 1) / batch_size;
  return batches;
}

Tally BatchScheduler::uncounted() {
  const std::scoped_lock lock(mutex_);
  return uncounted_;
}

std::optional<BatchScheduler::Batch> BatchScheduler::next_batch() {
  const std::scoped_lock lock(mutex_);
  for (std::size_t misses = 0; misses < lanes_.size(); ++misses) {
    const std::size_t entry = turn_++ % lanes_.size();
    Lane& lane = lanes_[entry];
    if (lane.next >= lane.end()) continue;
    const int64_t size =
        std::clamp((lane.end() - lane.next) / fewest_long_batches, batch_size, longest_batch);
    const int64_t first = std::exchange(lane.next, lane.next + size);
    return Batch{entry, first, std::min(lane.next, lane.end())};
  }
  return std::nullopt;
}

void BatchScheduler::work(Worker& worker, const Jobs& jobs) {
  while (!jobs.stopping()) {
    const std::optional<Batch> batch = next_batch();
    if (!batch) return;
    run_batch(worker, *batch, jobs);
  }
}

void BatchScheduler::run_batch(Worker& worker, Batch batch, const Jobs& jobs) {
  const auto pointless = [&] {
    const std::scoped_lock lock(mutex_);
    return jobs.stopping() || batch.first >= lanes_[batch.entry].limit;
  };
  while (batch.first < batch.end && !pointless()) {
    worker.begin({.kind = RequestKind::batch,
                  .entry = static_cast<int64_t>(batch.entry),
                  .first = batch.first,
                  .count = batch.end - batch.first},
                 pointless);
    for (bool running = true; running;) {
      const Reply reply = worker.receive();
      reach_.add(reply);
      running = reply.kind == ReplyKind::verdict && !reply.worker_lost;
      // A worker that was killed between two batches has not noted any case of this batch, hence the clamp.
      const int64_t index = reply.worker_lost
                                ? std::clamp(worker.page().current().index, batch.first, batch.end - 1)
                                : reply.index;
      note_passes(batch.entry, batch.first, index);
      batch.first = index;
      if (reply.kind == ReplyKind::done) break;
      note_verdict(worker, batch.entry, batch.first++, reply);
      if (reply.verdict->failure || reply.entry_unusable) worker.answer();
    }
  }
}

void BatchScheduler::note_passes(std::size_t entry, int64_t first, int64_t end) {
  const std::scoped_lock lock(mutex_);
  std::fill(lanes_[entry].outcomes.begin() + first, lanes_[entry].outcomes.begin() + end, Outcome::passed);
  uncounted_.add(Outcome::passed, end - first);
}

void BatchScheduler::note_verdict(Worker& worker, std::size_t entry, int64_t index,
                                  const Reply& first_reply) {
  const auto value = [&] { return case_at(target_.plan(), {entry, index}); };
  const Reply reply = workers_.retried(entry, value, first_reply);
  const Verdict& verdict = *reply.verdict;
  std::optional<FailingCase> failing;
  if (verdict.failure) {
    // A worker waits after a failure, so its status page still shows the case. After a case that it could not
    // run it has moved on.
    failing = first_reply.verdict->failure
                  ? failing_case_in(worker, *verdict.failure, builder_.elapsed())
                  : failing_case(target_.plan(), entry, value(), *verdict.failure, builder_.elapsed());
    failing->index = index;
    failing->cases = index + 1;
    failing->status = classifiers_.failure(*failing);
  }
  if (!verdict.ran() && classifiers_.skip) classifiers_.skip(entry, value(), verdict);
  builder_.record_details(entry, reply);

  const std::scoped_lock lock(mutex_);
  Lane& lane = lanes_[entry];
  lane.outcomes[index] = verdict.outcome;
  uncounted_.add(verdict.outcome);
  if (failing) note_failure(lane, std::move(*failing));
  lane.entry_unusable |= reply.entry_unusable;
  if (reply.entry_unusable) {
    add_penalty(lane, index, lane.allowance);
  } else if (verdict.failure && verdict.failure->check == Check::hang) {
    add_penalty(lane, index, is_timeout(*verdict.failure) ? timeout_penalty : hang_penalty);
  } else if (reply.worker_lost) {
    add_penalty(lane, index, workers_.restart_cost());
  }
}

void BatchScheduler::note_failure(Lane& lane, FailingCase failing) {
  const int64_t index = failing.index;
  if (failing.failure.check != Check::hang && fail_fast_) {
    for (Lane& each : lanes_) each.limit = std::clamp(index + 1, each.counted, each.limit);
  }
  if (lane.failing_cases.size() >= most_whole_failures) {
    failing.value = {};
    failing.earlier = std::vector<Origin>();
    failing.failure.detail.reset();
  }
  lane.broken_rules[index] = {failing.failure.check, failing.failure.rule};
  lane.failing_cases[index] = std::move(failing);
}

void BatchScheduler::add_penalty(Lane& lane, int64_t index, int64_t cost) {
  lane.penalties[index] = cost;
  int64_t total = 0;
  for (const auto& [at, each] : lane.penalties) {
    total += each;
    if (total >= lane.allowance) lane.limit = std::min(lane.limit, at + 1);
  }
}

std::vector<std::vector<FailingCase>> BatchScheduler::end_round() {
  reach_.publish(builder_);
  uncounted_ = {};
  std::vector<std::vector<FailingCase>> failures(lanes_.size());
  for (std::size_t entry = 0; entry < lanes_.size(); ++entry) {
    Lane& lane = lanes_[entry];
    // Cases beyond the limit are forgotten, since which of them ran depends on the timing of the jobs.
    std::fill(lane.outcomes.begin() + lane.limit, lane.outcomes.end(), std::nullopt);
    lane.broken_rules.erase(lane.broken_rules.lower_bound(lane.limit), lane.broken_rules.end());
    builder_.edit([&](Report& report) {
      for (const int64_t end = lane.end(); lane.counted < end; ++lane.counted) {
        if (const std::optional<Outcome> outcome = lane.outcomes[lane.counted])
          report.entries[entry].tally.add(*outcome);
      }
    });
    for (auto& [index, failing] : std::exchange(lane.failing_cases, {})) {
      if (index < lane.limit) failures[entry].push_back(std::move(failing));
    }
    // Penalties carry over from one stage to the next, and are cleared only when the round is complete.
    if (lane.counted == lane.limit) lane.penalties.clear();
    lane.next = lane.counted;
  }
  return failures;
}

void BatchScheduler::pause(std::size_t entry) {
  const std::scoped_lock lock(mutex_);
  lanes_[entry].limit = lanes_[entry].counted;
}

bool BatchScheduler::resume(std::size_t entry) {
  Lane& lane = lanes_[entry];
  const auto hangs =
      std::ranges::count(lane.broken_rules, Check::hang, [](const auto& each) { return each.second.first; });
  if (lane.limit == std::ssize(lane.outcomes) || lane.entry_unusable ||
      workers_.timeout() * hangs >= most_time_hung)
    return false;
  lane.limit = std::ssize(lane.outcomes);
  lane.allowance *= allowance_growth;
  return true;
}

void BatchScheduler::correct(std::size_t entry, int64_t index, std::optional<Outcome> outcome) {
  lanes_[entry].outcomes[index] = outcome;
}

Outcomes BatchScheduler::outcomes(std::size_t entry) const {
  const Lane& lane = lanes_[entry];
  Outcomes outcomes;
  for (int64_t index = 0; index < std::min(lane.limit, most_outcomes) && lane.outcomes[index]; ++index) {
    const Outcome outcome = *lane.outcomes[index];
    outcomes.add(outcome, outcome == Outcome::failed ? lane.broken_rules.at(index).second : "");
  }
  identify_cases(outcomes, target_.device(), target_.plan(), entry);
  return outcomes;
}

std::string BatchScheduler::verdict_lines() const {
  std::string lines;
  for (std::size_t entry = 0; entry < lanes_.size(); ++entry) {
    const Lane& lane = lanes_[entry];
    for (int64_t index = 0; index < lane.limit; ++index) {
      if (!lane.outcomes[index]) continue;
      const auto* broken = lane.outcomes[index] == Outcome::failed ? &lane.broken_rules.at(index) : nullptr;
      lines += fmt::format("{}\t{}\t{}\t{}\t{}\n", target_.entry(entry).name, index,
                           name_of(*lane.outcomes[index]), broken ? name_of(broken->first) : "-",
                           broken ? broken->second : "-");
    }
  }
  return lines;
}

}  // namespace warpsift
