#include "harness/worker/fuzzer.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "generators/noise.hpp"
#include "harness/search/distribution_cases.hpp"
#include "harness/search/entry_search.hpp"
#include "harness/worker/coverage.hpp"

extern "C" {
int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t* data, size_t size));
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace warpsift {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How far an entry point may run ahead of the one that has had the least time.
constexpr std::chrono::nanoseconds largest_lead = 20ms;
/// How often the worker asks the supervisor for new seeds and requests.
constexpr std::chrono::nanoseconds poll_interval = 50ms;

/// Connects libFuzzer, the search of each entry point and the server. libFuzzer's loop asks `mutate` for an
/// input and passes it to `test`. An input is one byte for the entry point, followed by the size constraints
/// and the choices of its case.
class Fuzzer {
 public:
  Fuzzer(Server& server, Request request)
      : server_(server),
        random_(request.fuzzer_seed),
        feedback_(request.feedback),
        restarted_(request.restarted),
        size_class_(request.size_class),
        distribution_cases_(server.plan()) {
    const auto longest =
        std::chrono::duration_cast<Cost>(std::chrono::duration<double>(request.longest_case));
    for (const Entry& entry : server.plan().entries)
      entries_.emplace_back(server.plan(), entry, random_, size_class_, longest,
                            [] { return Clock::now().time_since_epoch(); });
    if (uses(Feedback::branches)) server_.device().count_branches(coverage_.branches());
    if (uses(Feedback::edges)) server_.observer().watch_launches();
    // The seeds are shuffled after a restart. A worker that keeps crashing would otherwise only ever run the
    // first few.
    for (std::size_t i = request.seeds.size(); restarted_ && i > 1; --i)
      std::swap(request.seeds[i - 1], request.seeds[random_.below(i)]);
    follow(std::move(request));
    server_.while_waiting([this] { draw_ahead(); });
  }

  std::size_t mutate(std::span<uint8_t> room, std::size_t size) {
    if (Clock::now() > next_poll_) poll_supervisor();
    if (!discoveries_.empty()) {
      showing_ = std::move(discoveries_.front());
      discoveries_.pop_front();
      return write(showing_->entry, *showing_->input, room);
    }
    pending_ = timed([&] { return next_distribution_case(); });
    if (!pending_) pending_ = timed([&] { return with_mutated_bytes(room, size); });
    if (!pending_) {
      draw_ahead();
      pending_ = std::exchange(ahead_, std::nullopt);
    }
    return write(pending_->entry, *pending_->trial.candidate.input, room);
  }

  void test() {
    // libFuzzer gives up if its first inputs reach nothing.
    show_to_libfuzzer(0, std::array{Feature{0}});
    if (server_.page().stop) {
      server_.tell({ReplyKind::done});
      end_worker(0);
    }
    if (const auto shown = std::exchange(showing_, std::nullopt))
      show_to_libfuzzer(shown->entry, shown->features);
    // libFuzzer begins with inputs of its own, which are skipped. They all give the same case, and if that
    // case killed the worker, no restart would get past it.
    if (!pending_) return;

    DrawnCase drawn = *std::exchange(pending_, std::nullopt);
    const Origin origin{drawn.entry, -1, drawn.trial.candidate.input->bytes};
    Case value = std::move(drawn.trial.candidate.value);
    if (uses(Feedback::comparisons) && !drawn.tests_distribution()) server_.device().record_comparisons();
    server_.start(
        origin, uses(Feedback::oracle) ? coverage_.situations() : std::span<uint8_t>(),
        [this, drawn](Reply reply, Cost running) {
          conclude(drawn, std::move(reply), drawn.drawing + running);
        },
        std::move(value));
  }

 private:
  /// What the fuzzer keeps for one entry point.
  struct EntryState {
    template <class... Arguments>
    explicit EntryState(Arguments&&... arguments) : search(std::forward<Arguments>(arguments)...) {}

    EntrySearch search;
    std::deque<std::vector<uint8_t>> queued;  // Seeds from earlier runs and other workers.
    bool caught_up = false;
  };
  struct DrawnCase {
    std::size_t entry;
    Trial trial;
    Cost drawing{};

    /// A case that tests a distribution is not charged to its entry point's search, and does not guide it.
    bool tests_distribution() const {
      return trial.candidate.input->constraints.style == SizeConstraints::distribution_style;
    }
  };
  /// An input that reached something new. On a GPU that is known only after libFuzzer has moved on, so
  /// libFuzzer gets the input once more, with its features and without a second run, and then adds it to its
  /// corpus.
  struct Discovery {
    std::size_t entry;
    InputPointer input;
    std::vector<Feature> features;
  };

  bool uses(Feedback source) const { return contains(feedback_, source); }
  int64_t time_of(std::size_t entry) const { return server_.page().shares[entry].nanoseconds; }

  std::size_t least_served() const {
    std::size_t least = 0;
    for (std::size_t entry = 1; entry < entries_.size(); ++entry) {
      if (time_of(entry) < time_of(least)) least = entry;
    }
    return least;
  }

  static std::size_t write(std::size_t entry, const Input& input, std::span<uint8_t> room) {
    room[0] = static_cast<uint8_t>(entry);
    std::ranges::copy(input.bytes, room.begin() + 1);
    return 1 + input.bytes.size();
  }

  std::optional<DrawnCase> next_distribution_case() {
    const std::optional<std::size_t> entry = distribution_cases_.due();
    if (!entry) return std::nullopt;
    std::optional<Candidate> candidate = distribution_cases_.draw(*entry, entries_[*entry].search.factory());
    return candidate ? std::optional(DrawnCase{*entry, {std::move(*candidate)}}) : std::nullopt;
  }

  /// Calls `draw`, and records in its result how long that took.
  template <class Draw>
  static std::optional<DrawnCase> timed(const Draw& draw) {
    const Clock::time_point start = Clock::now();
    std::optional<DrawnCase> drawn = draw();
    if (drawn) drawn->drawing = Clock::now() - start;
    return drawn;
  }

  void draw_ahead() {
    if (!ahead_) ahead_ = timed([&] { return next_of(least_served()); });
  }

  DrawnCase next_of(std::size_t entry) {
    EntryState& state = entries_[entry];
    // After a restart only half of the cases come from the queued seeds, so that the search goes on past a
    // crash that one of them causes.
    if (state.queued.empty() || (restarted_ && random_.one_in(2))) return {entry, state.search.next()};
    DrawnCase drawn{entry, {state.search.factory().read(state.queued.front())}};
    state.queued.pop_front();
    return drawn;
  }

  /// Has libFuzzer mutate the choices of the input that it picked from its corpus, if that entry point's
  /// search wants such a case now.
  std::optional<DrawnCase> with_mutated_bytes(std::span<uint8_t> room, std::size_t size) {
    if (size < 2 || feedback_.empty()) return std::nullopt;
    const std::size_t entry = room[0] % entries_.size();
    EntrySearch& search = entries_[entry].search;
    if (!search.wants_bytes() || time_of(entry) - time_of(least_served()) > largest_lead.count())
      return std::nullopt;
    std::span<const uint8_t> choices = room.subspan(1, size - 1);
    if (take_constraints(choices).style || choices.empty()) return std::nullopt;

    const std::size_t kept = size - choices.size();
    const auto bytes =
        room.subspan(1, kept - 1 + LLVMFuzzerMutate(&room[kept], choices.size(), room.size() - kept));
    if (!search.admits(static_cast<double>(search.factory().least_elements(bytes)))) return std::nullopt;
    return DrawnCase{entry, {search.factory().read(bytes), Strategy::bytes}};
  }

  void conclude(const DrawnCase& drawn, Reply reply, Cost cost) {
    StatusPage::Share& share = server_.page().shares[drawn.entry];
    EntrySearch& search = entries_[drawn.entry].search;
    if (!drawn.tests_distribution()) {
      share.nanoseconds += cost.count();
      search.charge(drawn.trial.strategy, drawn.trial.place, cost,
                    reply.verdict->outcome == Outcome::declined);
    }
    const std::span<const KernelComparison> comparisons = server_.device().take_comparisons();
    const std::span<const Feature> features = coverage_.take(comparisons);

    // The supervisor counts the cases that are reported to it, so only the others are counted here.
    const Outcome outcome = reply.verdict->outcome;
    const bool passed = outcome == Outcome::passed || outcome == Outcome::undecided;
    if (passed && !reply.verdict->is_worth_telling()) {
      ++share.outcomes[static_cast<std::size_t>(outcome)];
    } else {
      follow(server_.ask(std::move(reply)));
    }
    distribution_cases_.add(drawn.entry, *drawn.trial.candidate.input, cost, passed);
    if (!passed || drawn.tests_distribution()) return;

    const InputPointer& input = drawn.trial.candidate.input;
    const auto entry = static_cast<int64_t>(drawn.entry);
    EntrySearch::NewCoverage learned = search.learn(input, {features, comparisons}, cost);
    for (const PinnedSize pin : learned.thresholds)
      thresholds_.push_back({entry, hex_of(encode_constraints({1, {pin}}))});
    if (learned.features.empty()) return;
    discoveries_.push_back({drawn.entry, input, {features.begin(), features.end()}});
    server_.tell(
        {.kind = ReplyKind::seed, .seed = Seed{entry, hex_of(input->bytes), std::move(learned.features)}});
  }

  /// Lets the supervisor hand over what others have found, and run the probes of its search for edges.
  void poll_supervisor() {
    server_.drain();
    Reply poll{.kind = ReplyKind::poll, .watching = server_.observer().watches_launches()};
    poll.thresholds = std::exchange(thresholds_, {});
    for (std::size_t entry = 0; entry < entries_.size() && size_class_ != SizeClass::large; ++entry) {
      EntryState& state = entries_[entry];
      const bool holds_seed = ahead_ && ahead_->entry == entry && ahead_->trial.strategy == Strategy::seed;
      if (state.queued.empty() && !holds_seed && !std::exchange(state.caught_up, true))
        poll.caught_up.push_back(static_cast<int64_t>(entry));
    }
    Request request = server_.ask(std::move(poll));
    while (request.kind == RequestKind::probe) {
      Reply reply = server_.run({static_cast<std::size_t>(request.entry), -1, bytes_of(request.choices)});
      reply.signature = server_.observer().signature();
      coverage_.take();
      request = server_.ask(std::move(reply));
    }
    follow(std::move(request));
    next_poll_ = Clock::now() + poll_interval;
  }

  void follow(Request request) {
    for (const Seed& seed : request.seeds) {
      EntryState& state = entries_[seed.entry];
      std::vector<uint8_t> bytes = bytes_of(seed.choices);
      bytes.resize(std::min(bytes.size(), StatusPage::most_choice_bytes - 1));
      if (size_class_ != SizeClass::large || state.search.factory().least_elements(bytes) > large_budget)
        state.queued.push_back(std::move(bytes));
    }
    for (const Seed& edge : request.edges) {
      const std::vector<uint8_t> bytes = bytes_of(edge.choices);
      std::span<const uint8_t> rest = bytes;
      entries_[edge.entry].search.add_edge(take_constraints(rest));
    }
  }

  Server& server_;
  Coverage coverage_;
  SeededChoices random_;
  std::vector<Feedback> feedback_;
  bool restarted_;
  SizeClass size_class_;
  DistributionCases distribution_cases_;
  std::deque<EntryState> entries_;
  std::optional<DrawnCase> ahead_;    // Drawn while a GPU worked, for a later call of `mutate`.
  std::optional<DrawnCase> pending_;  // What `mutate` made for the next call of `test`.
  std::optional<Discovery> showing_;  // Set instead if `mutate` gave libFuzzer a discovery.
  std::deque<Discovery> discoveries_;
  std::vector<Seed> thresholds_;  // Found since the last poll.
  Clock::time_point next_poll_ = Clock::now() + poll_interval;
};

/// libFuzzer's callbacks take no context.
Fuzzer* running = nullptr;

}  // namespace

void run_fuzzer(Server& server, Request request) {
  // The supervisor deals with signals, timeouts and saving, so libFuzzer's own handlers are off.
  std::vector<std::string> flags{"warpsift",
                                 "-seed=" + std::to_string(request.fuzzer_seed % INT32_MAX + 1),
                                 "-max_len=" + std::to_string(StatusPage::most_choice_bytes),
                                 "-entropic=0",
                                 "-mutate_depth=1",
                                 "-verbosity=0",
                                 "-timeout=0",
                                 "-rss_limit_mb=0",
                                 "-detect_leaks=0",
                                 "-exact_artifact_path=/dev/null"};
  for (const char* signal : {"segv", "bus", "abrt", "ill", "fpe", "int", "term", "xfsz", "usr1", "usr2"}) {
    flags.push_back(std::string("-handle_") + signal + "=0");
  }
  std::vector<char*> arguments;
  for (std::string& flag : flags) arguments.push_back(flag.data());
  int count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  char** values = arguments.data();

  Fuzzer fuzzer(server, std::move(request));
  running = &fuzzer;
  end_worker(LLVMFuzzerRunDriver(&count, &values, [](const uint8_t* /*data*/, size_t /*size*/) {
    running->test();
    return 0;
  }));
}

}  // namespace warpsift

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned int /*seed*/) {
  return warpsift::running->mutate({data, max_size}, size);
}
