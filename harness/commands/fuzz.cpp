#include <fmt/core.h>

#include "generators/noise.hpp"
#include "harness/commands/commands.hpp"
#include "harness/supervisor/corpus.hpp"
#include "harness/supervisor/jobs.hpp"
#include "harness/supervisor/seed_pool.hpp"
#include "harness/supervisor/triage.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// A share so large that the fuzzer never again finds it the entry point's turn.
constexpr int64_t retired = INT64_MAX / 2;

class Campaign {
 public:
  explicit Campaign(const Settings& settings)
      : session_(settings),
        pool_(session_, corpus_of(settings)),
        triage_(session_),
        jobs_(
            session_, [this] { return cases(); },
            [this] { return with_commas(pool_.reached()) + " features"; }),
        deadline_(Clock::now() + std::chrono::duration_cast<Clock::duration>(settings.time)) {}

  Report run() {
    for (int job = 0; job < session_.jobs() && entries() > 0; ++job)
      workers_.push_back(session_.take_worker());
    jobs_.run(static_cast<int>(workers_.size()), [this](int job) { work(job); });

    session_.record([&](Report& report) {
      for (std::size_t entry = 0; entry < entries(); ++entry) report.entries[entry].tally += passes(entry);
    });
    return session_.finish(true);
  }

 private:
  std::size_t entries() const { return session_.plan().entries.size(); }
  bool over() const { return ended_ || jobs_.stopping() || Clock::now() > deadline_; }

  /// The cases that workers count by themselves, without a word to the supervisor.
  Tally passes(std::size_t entry) {
    Tally tally;
    for (const std::unique_ptr<Worker>& worker : workers_) {
      for (const Outcome outcome : {Outcome::passed, Outcome::undecided}) {
        tally.add(outcome, worker->page().shares[entry].outcomes[static_cast<std::size_t>(outcome)]);
      }
    }
    return tally;
  }

  int64_t cases() {
    Tally total = session_.record([](const Report& report) { return report.total(); });
    for (std::size_t entry = 0; entry < entries(); ++entry) total += passes(entry);
    return total.cases;
  }

  void work(int job) {
    Worker& worker = *workers_[job];
    for (uint64_t life = 0; !over(); ++life) {
      std::size_t cursor = 0;
      const Clock::time_point before = Clock::now();
      worker.begin({.order = Order::fuzz,
                    .fuzzer_seed = noise64(noise64(session_.settings().seed, job), life),
                    .blind = session_.settings().blind,
                    .seeds = pool_.take(cursor)},
                   [this] { return over(); });
      const Clock::duration start_up = Clock::now() - before;

      Reply reply = worker.receive();
      for (; reply.news != News::done; reply = worker.receive()) {
        if (reply.news == News::seed) {
          pool_.offer(*reply.seed, job);
        } else {
          note_verdict(worker, reply, start_up);
        }
        if (reply.spent) break;
        worker.answer({.seeds = pool_.take(cursor, job)});
      }
    }
    worker.stop();
  }

  void note_verdict(Worker& worker, const Reply& reply, Clock::duration start_up) {
    const std::size_t entry = worker.page().current().entry;
    session_.record_reason(entry, reply);
    const int64_t others = session_.record([&](Report& report) {
      report.entries[entry].tally.add(reply.verdict->outcome);
      return report.entries[entry].tally.cases;
    });
    const std::optional<Failure>& failure = reply.verdict->failure;

    // A lost worker is charged to the entry point that lost it, or one that keeps crashing would starve the
    // rest.
    if (reply.spent) {
      const Seconds lost =
          start_up + (failure && failure->check == Check::hang ? session_.timeout() : Seconds{});
      worker.page().shares[entry].nanoseconds +=
          std::chrono::duration_cast<std::chrono::nanoseconds>(lost).count();
    }
    if (reply.hopeless) retire(entry);
    if (!failure) return;

    Sighting sighting = sighting_in(session_, worker, *failure);
    sighting.cases = others + passes(entry).cases;
    const bool only_one = session_.settings().fail_fast;
    if (only_one && failure->check != Check::hang && ended_.exchange(true)) return;
    triage_.add(sighting);
    if (only_one && session_.record([](const Report& report) { return !report.findings.empty(); }))
      ended_ = true;
  }

  void retire(std::size_t entry) {
    for (const std::unique_ptr<Worker>& worker : workers_) worker->page().shares[entry].nanoseconds = retired;
    const auto& shares = workers_[0]->page().shares;
    if (std::all_of(shares.begin(), shares.begin() + entries(),
                    [](const auto& share) { return share.nanoseconds >= retired; })) {
      ended_ = true;
    }
  }

  Session session_;
  SeedPool pool_;
  Triage triage_;
  Jobs jobs_;
  Clock::time_point deadline_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::atomic<bool> ended_{false};
};

}  // namespace

Report fuzz(const Settings& settings) { return Campaign(settings).run(); }

}  // namespace warpsift
