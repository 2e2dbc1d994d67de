#include "harness/supervisor/search/campaign.hpp"

#include <fmt/format.h>

#include "generators/noise.hpp"
#include "harness/supervisor/search/edge_search.hpp"
#include "harness/supervisor/search/reach_log.hpp"
#include "harness/supervisor/search/sanitizer_runner.hpp"
#include "harness/supervisor/search/worker_assignment.hpp"
#include "harness/supervisor/workers/jobs.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// The fuzzer serves the entry point that has had the least time, so one that is charged this much is never
/// served again.
constexpr int64_t retired = INT64_MAX / 2;
/// Cases and probes grow only while they take less than this fraction of the timeout, so that the next larger
/// one is not mistaken for a hang.
constexpr double timeouts_a_case = 0.05;
/// The part of a worker's time that goes to the search for edges, until that is over.
constexpr double share_of_probes = 0.2;

class Campaign {
 public:
  Campaign(const Target& target, WorkerPool& workers, ReportBuilder& builder, Triage& triage, SeedPool& pool,
           const CampaignOptions& options)
      : target_(target),
        workers_(workers),
        builder_(builder),
        triage_(triage),
        pool_(pool),
        options_(options),
        reach_(target),
        edges_(target.plan(), workers.timeout() * timeouts_a_case),
        jobs_(builder, [this] {
          update_report();
          return with_commas(pool_.reached()) + " features";
        }) {}

  void run() {
    if (entries() > 0) start_workers();
    deadline_ = deadline_in(options_.time);
    jobs_.run(static_cast<int>(fuzzers_.size() + sanitizer_runners_.size()), [this](int job) {
      const auto index = static_cast<std::size_t>(job);
      if (index < fuzzers_.size()) return work(fuzzers_[index]);
      sanitizer_runners_[index - fuzzers_.size()].run([this] {
        end_if_found();
        return over();
      });
    });
    update_report();
    reach_.publish(builder_);
    for (std::size_t entry = 0; entry < entries(); ++entry) conclude(entry);
  }

 private:
  /// A worker that runs libFuzzer, with the state of the thread that drives it.
  struct Fuzzer {
    int job;
    SizeClass size_class;
    std::unique_ptr<Worker> worker;
    Clock::duration start_up{};  ///< The time that its current process took to start.
    Seconds probing{};
  };

  std::size_t entries() const { return target_.entry_count(); }
  bool over() const { return ended_ || found_ || jobs_.stopping() || Clock::now() > deadline_; }

  void start_workers() {
    std::unique_ptr<Worker> first = workers_.take();
    first->ensure_started();
    const Resources resources{usable_cores(),       workers_.gpus(),         workers_.jobs(),
                              workers_.is_python(), workers_.options().jobs, options_.time};
    const bool several_gpus = resources.gpus > 1;
    for (const WorkerAssignment& assignment : assign_workers(resources, target_.plan())) {
      std::unique_ptr<Worker> worker = std::exchange(first, nullptr);
      if (!worker) worker = several_gpus ? workers_.take_on_gpu(assignment.gpu) : workers_.take();
      fuzzers_.push_back({static_cast<int>(fuzzers_.size()), assignment.size_class, std::move(worker)});
    }
    if (several_gpus) {
      builder_.note(fmt::format("{} ran on {} GPUs; the first confirmed the findings",
                                counted(std::ssize(fuzzers_), "worker"),
                                std::min<int64_t>(resources.gpus, std::ssize(fuzzers_))));
    }
    if (!options_.sanitize) return;
    for (const Sanitizer tool : all_sanitizers)
      sanitizer_runners_.emplace_back(workers_.take(), builder_, pool_, triage_, tool);
  }

  /// Moves the counts of passed cases from the workers' status pages into the report. Workers send no message
  /// for those cases.
  void collect_passes(Report& report, std::size_t entry) {
    for (const Fuzzer& fuzzer : fuzzers_) {
      for (const Outcome outcome : {Outcome::passed, Outcome::undecided}) {
        auto& count = fuzzer.worker->page().shares[entry].outcomes[static_cast<std::size_t>(outcome)];
        report.entries[entry].tally.add(outcome, count.exchange(0));
      }
    }
  }

  int64_t count_cases(Report& report) {
    for (std::size_t entry = 0; entry < entries(); ++entry) collect_passes(report, entry);
    return report.total().cases;
  }

  /// Brings the report's counts and timeline up to date.
  void update_report() {
    const auto features = static_cast<int64_t>(pool_.reached());
    builder_.edit([&](Report& report) {
      extend_timeline(report.timeline, {builder_.elapsed().count(), count_cases(report), features});
    });
  }

  void work(Fuzzer& fuzzer) {
    Worker& worker = *fuzzer.worker;
    for (uint64_t life = 0; !over(); ++life) {
      std::size_t seeds_given = 0;
      std::size_t edges_given = 0;
      const Clock::time_point before = Clock::now();
      worker.begin({.kind = RequestKind::fuzz,
                    .fuzzer_seed = noise64(noise64(target_.plan().seed, fuzzer.job), life),
                    .feedback = options_.feedback,
                    .seeds = pool_.take(seeds_given),
                    .size_class = fuzzer.size_class,
                    .restarted = life > 0,
                    .edges = edges_.take(edges_given),
                    .longest_case = workers_.timeout().count() * timeouts_a_case},
                   [this] { return over(); });
      fuzzer.start_up = Clock::now() - before;
      while (handle_reply(fuzzer)) {
        worker.answer({.seeds = pool_.take(seeds_given, fuzzer.job), .edges = edges_.take(edges_given)});
      }
    }
    worker.stop();
  }

  /// Handles replies up to and including the next one that needs an answer. Returns false if the process has
  /// ended.
  bool handle_reply(Fuzzer& fuzzer) {
    Reply reply = fuzzer.worker->receive();
    // The worker does not wait for an answer to a seed.
    for (reach_.add(reply); reply.kind == ReplyKind::seed; reach_.add(reply)) {
      pool_.offer(*reply.seed, fuzzer.job);
      reply = fuzzer.worker->receive();
    }
    if (reply.kind == ReplyKind::verdict) note_verdict(fuzzer, reply);
    for (const Seed& threshold : reply.thresholds) edges_.add_threshold(threshold);
    for (const int64_t entry : reply.caught_up) pool_.prune(entry);
    end_if_enough();
    if (reply.watching) return probe(fuzzer);
    return reply.kind != ReplyKind::done && !reply.worker_lost;
  }

  /// Runs probes for the edge search until it has had its share of the time. Returns false if a probe cost
  /// the worker.
  bool probe(Fuzzer& fuzzer) {
    searching_ = true;
    const auto owed = [&] {
      const Seconds fuzzed = options_.time - (deadline_ - Clock::now());
      return fuzzer.probing < fuzzed * share_of_probes;
    };
    while (!over() && owed()) {
      const Clock::time_point start = Clock::now();
      const std::optional<EdgeSearch::Probe> probe = edges_.next();
      if (!probe) break;
      const Clock::time_point sent = Clock::now();
      fuzzer.worker->answer({.kind = RequestKind::probe,
                             .entry = static_cast<int64_t>(probe->entry),
                             .choices = hex_of(probe->bytes)});
      const Reply reply = fuzzer.worker->receive();
      const Verdict& verdict = *reply.verdict;
      const bool ended_well = !reply.worker_lost && verdict.outcome != Outcome::not_runnable &&
                              !(verdict.failure && verdict.failure->check == Check::hang);
      edges_.conclude(*probe, ended_well ? std::optional(reply.signature) : std::nullopt,
                      Clock::now() - sent);
      fuzzer.probing += Clock::now() - start;

      reach_.add(reply);
      note_verdict(fuzzer, reply);
      if (reply.worker_lost) return false;
    }
    return true;
  }

  void note_verdict(Fuzzer& fuzzer, const Reply& first_reply) {
    Worker& worker = *fuzzer.worker;
    const Origin origin = worker.page().current();
    const std::size_t entry = origin.entry;
    const Reply reply = workers_.retried(
        entry, [&] { return case_at(target_.plan(), origin); }, first_reply);
    builder_.record_details(entry, reply);
    const int64_t cases = builder_.edit([&](Report& report) {
      collect_passes(report, entry);
      report.entries[entry].tally.add(reply.verdict->outcome);
      return report.entries[entry].tally.cases;
    });
    const std::optional<Failure>& failure = reply.verdict->failure;
    if (failure || !reply.verdict->ran()) pool_.set_aside(origin);

    // The time of a restart is charged to the entry point that caused it. Otherwise one that keeps crashing
    // would starve the others.
    if (first_reply.worker_lost) {
      const Seconds lost =
          fuzzer.start_up + (failure && failure->check == Check::hang ? workers_.timeout() : Seconds{});
      worker.page().shares[entry].nanoseconds +=
          std::chrono::duration_cast<std::chrono::nanoseconds>(lost).count();
    }
    if (reply.entry_unusable) retire(entry);
    if (!failure) return;

    FailingCase failing = failing_case_in(worker, *failure, builder_.elapsed());
    failing.cases = cases;
    if (options_.fail_fast && failure->check != Check::hang && found_.exchange(true)) return;
    triage_.add(failing);
    end_if_found();
  }

  void end_if_found() {
    if (options_.fail_fast && triage_.has_found()) found_ = true;
  }

  void end_if_enough() {
    const std::optional<int64_t>& most = options_.max_cases;
    if (most && builder_.edit([this](Report& report) { return count_cases(report); }) >= *most) ended_ = true;
  }

  void retire(std::size_t entry) {
    for (const Fuzzer& fuzzer : fuzzers_) fuzzer.worker->page().shares[entry].nanoseconds = retired;
    const auto& shares = fuzzers_[0].worker->page().shares;
    if (std::all_of(shares.begin(), shares.begin() + entries(),
                    [](const auto& share) { return share.nanoseconds >= retired; })) {
      ended_ = true;
    }
  }

  /// Adds an entry point's edges and sanitized cases to the report.
  void conclude(std::size_t entry) {
    builder_.edit([&](Report& report) {
      EntryReport& line = report.entries[entry];
      line.reach->edges = edges_.edges_of(entry);
      if (searching_ && edges_.in_first_round(entry))
        line.untested.emplace_back("some path edges, since the time ran out before each size was bisected");
      if (sanitizer_runners_.empty()) return;
      const auto seeds_run = [&](const SanitizerRunner& runner) { return runner.seeds_run(entry); };
      line.reach->sanitized = seeds_run(*std::ranges::min_element(sanitizer_runners_, {}, seeds_run));
      if (line.reach->sanitized == 0)
        line.notes.emplace_back("no case ran under all of compute-sanitizer's tools");
    });
  }

  const Target& target_;
  WorkerPool& workers_;
  ReportBuilder& builder_;
  Triage& triage_;
  SeedPool& pool_;
  const CampaignOptions& options_;
  ReachLog reach_;
  EdgeSearch edges_;
  Jobs jobs_;
  Clock::time_point deadline_;
  std::vector<Fuzzer> fuzzers_;
  std::deque<SanitizerRunner> sanitizer_runners_;
  std::atomic<bool> searching_{false};
  std::atomic<bool> ended_{false};
  std::atomic<bool> found_{false};  // `--fail-fast` has its failure, so later ones are dropped.
};

}  // namespace

void run_campaign(Target& target, WorkerPool& workers, ReportBuilder& builder, Triage& triage,
                  const std::filesystem::path& corpus, const CampaignOptions& options) {
  std::vector<std::string> bad_files;
  SeedPool pool(target, corpus, bad_files);
  builder.edit([&](Report& report) {
    report.bad_files.insert(report.bad_files.end(), bad_files.begin(), bad_files.end());
  });
  Campaign(target, workers, builder, triage, pool, options).run();
}

}  // namespace warpsift
