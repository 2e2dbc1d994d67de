#include "harness/supervisor/search/sanitizer_runner.hpp"

#include <thread>

namespace warpsift {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t seeds_a_process = 1024;

bool never() { return false; }

}  // namespace

SanitizerRunner::SanitizerRunner(std::unique_ptr<Worker> worker, ReportBuilder& builder, SeedPool& pool,
                                 Triage& triage, Sanitizer tool)
    : builder_(builder),
      pool_(pool),
      triage_(triage),
      worker_(std::move(worker)),
      seeds_run_(worker_->plan().entries.size()) {
  worker_->sanitize(tool);
}

Case SanitizerRunner::case_of(const Seed& seed) const {
  return case_at(worker_->plan(), {static_cast<std::size_t>(seed.entry), -1, bytes_of(seed.choices)});
}

void SanitizerRunner::run(const std::function<bool()>& over) {
  for (std::size_t cursor = 0; !over();) {
    for (Seed& seed : pool_.take(cursor)) backlog_.push_back(std::move(seed));
    if (backlog_.empty()) {
      std::this_thread::sleep_for(100ms);
      continue;
    }
    Trial trial = try_seeds(0, std::min(backlog_.size(), seeds_a_process), over);
    if (trial.verdict && trial.verdict->failure) trial = narrow(std::move(trial));
    if (trial.verdict) report(backlog_[trial.ran - 1], *trial.verdict);
    for (std::size_t i = 0; i < trial.ran; ++i, backlog_.pop_front()) {
      // If the tool gave up, none of the batch counts as checked.
      if (!trial.verdict || trial.verdict->ran()) ++seeds_run_[backlog_.front().entry];
    }
  }
}

SanitizerRunner::Trial SanitizerRunner::try_seeds(std::size_t first, std::size_t end,
                                                  const std::function<bool()>& over) {
  Trial trial{first};
  for (bool going = true; going && trial.ran < end;) {
    const Seed& seed = backlog_[trial.ran++];
    worker_->begin({.kind = RequestKind::run, .entry = seed.entry, .value = case_of(seed)}, nullptr);
    going = !worker_->receive().worker_lost && !worker_->sanitizer_has_reported() && !over();
  }
  trial.verdict = worker_->collect_sanitizer_verdict();
  return trial;
}

SanitizerRunner::Trial SanitizerRunner::narrow(Trial trial) {
  const auto fails = [](const Trial& each) { return each.verdict && each.verdict->failure; };
  if (trial.ran == 1) return trial;
  if (Trial last = try_seeds(trial.ran - 1, trial.ran, never); fails(last)) return last;
  for (std::size_t clean = 0; trial.ran > clean + 1;) {
    const std::size_t middle = (clean + trial.ran) / 2;
    if (Trial half = try_seeds(clean, middle, never); fails(half)) {
      trial = std::move(half);
    } else {
      clean = half.ran;
    }
  }
  return trial;
}

void SanitizerRunner::report(const Seed& seed, const Verdict& verdict) {
  const auto entry = static_cast<std::size_t>(seed.entry);
  builder_.record_details(entry, {.verdict = verdict});
  const int64_t cases = builder_.edit([&](Report& report) {
    report.entries[entry].tally.add(verdict.outcome);
    return report.entries[entry].tally.cases;
  });
  if (!verdict.failure) return;
  FailingCase failing =
      failing_case(worker_->plan(), entry, case_of(seed), *verdict.failure, builder_.elapsed());
  failing.cases = cases;
  triage_.add(failing);
}

}  // namespace warpsift
