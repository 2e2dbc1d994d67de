#include "harness/worker/fuzzer.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "generators/noise.hpp"
#include "harness/shared/byte_choices.hpp"
#include "harness/worker/coverage.hpp"
#include "harness/worker/edge_aims.hpp"

extern "C" {
int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t* data, size_t size));
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace warpsift {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How far an entry point may run ahead of the one that has had the least time.
constexpr std::chrono::nanoseconds lead = 20ms;
/// How often the supervisor gets a word in.
constexpr std::chrono::nanoseconds pulse_interval = 50ms;
/// An entry point may have no case of the wanted kind, and must get its time all the same.
constexpr int most_fresh_tries = 200;

/// An input is one byte for the entry point, then the aim and the choices of its case.
class Fuzzer {
 public:
  Fuzzer(Server& server, Request request)
      : server_(server),
        coverage_(server.plan().entries.size()),
        random_(request.fuzzer_seed),
        blind_(request.blind),
        restarted_(request.restarted),
        diet_(request.diet),
        lanes_(server.plan().entries.size()) {
    server_.device().count_branches(coverage_.branches());
    if (!blind_) server_.observer().watch_launches();
    // A process that keeps being lost would otherwise only ever see the first few.
    for (std::size_t i = request.seeds.size(); restarted_ && i > 1; --i)
      std::swap(request.seeds[i - 1], request.seeds[random_.below(i)]);
    follow(std::move(request));
  }

  void test(std::span<const uint8_t> input) {
    touch_a_counter();
    if (server_.page().stop) {
      server_.tell({News::done});
      end_worker(0);
    }
    // libFuzzer begins with inputs of its own. They would be one case, and a worker that it kills would never
    // get on.
    if (input.size() < 2) return;
    const Origin origin{input[0] % lanes_.size(), -1, {input.begin() + 1, input.end()}};
    const Kind kind = kind_of(origin.entry, origin.bytes);
    if (source_ == Source::mutation && (is_ahead(origin.entry) || !has_room(origin.entry, kind))) return;

    const Clock::time_point start = Clock::now();
    run(origin);
    const std::chrono::nanoseconds spent = Clock::now() - start;
    server_.page().shares[origin.entry].nanoseconds += spent.count();
    Lane& lane = lanes_[origin.entry];
    (kind.large ? large_time_ : small_time_) += spent;
    (kind.aimed ? lane.aimed_time : lane.other_time) += spent;
    if (source_ == Source::edge) lane.edges.charge(spent);
  }

  std::size_t mutate(std::span<uint8_t> room, std::size_t size) {
    if (Clock::now() > next_pulse_) pulse();
    const std::size_t neediest = least_served();
    // After a loss, catching up gets only half of the cases, so that the search goes on past a shallow crash.
    if (!lanes_[neediest].queued.empty() && (!restarted_ || random_.one_in(2)))
      return queued_input(neediest, room);

    std::span<const uint8_t> choices = room.first(size).subspan(std::min<std::size_t>(size, 1));
    const Aim aim = take_aim(choices);
    if (blind_ || choices.empty() || aim.style || random_.one_in(3)) return fresh_input(neediest, room);
    source_ = Source::mutation;
    const std::size_t kept = size - choices.size();
    return kept + LLVMFuzzerMutate(&room[kept], choices.size(), room.size() - kept);
  }

 private:
  enum class Source { queue, fresh, edge, mutation };
  struct Kind {
    bool large;
    bool aimed;
  };
  struct Lane {
    std::deque<std::string> queued;  // Seeds from earlier runs and other workers.
    bool caught_up = false;
    EdgeAims edges;
    std::chrono::nanoseconds aimed_time{};
    std::chrono::nanoseconds other_time{};

    bool may_aim() const { return 3 * aimed_time <= other_time; }
  };

  const Plan& plan() const { return server_.plan(); }
  int64_t time_of(std::size_t entry) const { return server_.page().shares[entry].nanoseconds; }

  std::size_t least_served() const {
    std::size_t least = 0;
    for (std::size_t entry = 1; entry < lanes_.size(); ++entry) {
      if (time_of(entry) < time_of(least)) least = entry;
    }
    return least;
  }

  bool is_ahead(std::size_t entry) const { return time_of(entry) - time_of(least_served()) > lead.count(); }

  Kind kind_of(std::size_t entry, std::span<const uint8_t> bytes) const {
    const Aim aim = take_aim(bytes);
    ByteChoices choices(bytes);
    int64_t elements = aim.budget > 0 ? aim.budget : draw_budget(plan(), plan().entries[entry], choices);
    for (const Pin& pin : aim.pins) elements = std::max(elements, pin.value);
    return {elements > std::max(large_budget, plan().min_elements), aim.budget > 0};
  }

  /// However much libFuzzer likes them, large cases get at most half of the time and aimed ones a quarter.
  bool has_room(std::size_t entry, Kind kind) const {
    if (kind.aimed && !lanes_[entry].may_aim()) return false;
    if (diet_ != Diet::mixed) return kind.large == (diet_ == Diet::large);
    return !kind.large || large_time_ <= small_time_;
  }

  std::size_t queued_input(std::size_t entry, std::span<uint8_t> room) {
    source_ = Source::queue;
    const std::vector<uint8_t> bytes = bytes_of(lanes_[entry].queued.front());
    lanes_[entry].queued.pop_front();
    room[0] = static_cast<uint8_t>(entry);
    const std::size_t count = std::min(bytes.size(), room.size() - 1);
    std::copy_n(bytes.begin(), count, room.begin() + 1);
    return 1 + count;
  }

  /// Random choices, cut to those that the generator reads so that later mutations all count.
  std::size_t fresh_input(std::size_t entry, std::span<uint8_t> room) {
    const Entry& point = plan().entries[entry];
    EdgeAims& edges = lanes_[entry].edges;
    room[0] = static_cast<uint8_t>(entry);
    for (int tries = 1;; ++tries) {
      const bool last_try = tries == most_fresh_tries;
      const bool aimed = !last_try && !edges.empty() && random_.one_in(2) && lanes_[entry].may_aim();
      const Aim aim = aimed ? edges.draw(random_, point) : Aim{};
      const std::vector<uint8_t> head = aim_bytes(aim);
      std::ranges::copy(head, room.begin() + 1);
      const std::span<uint8_t> rest = room.subspan(1 + head.size());
      const uint64_t key = noise64(random_.seed(), random_.seed());
      for (uint32_t i = 0; i < rest.size(); ++i) rest[i] = static_cast<uint8_t>(noise32(key, i));

      ByteChoices choices(rest);
      const bool wanted = last_try || has_room(entry, kind_of(entry, room.subspan(1)));
      if (aimed && !(wanted && draw_aimed(plan(), point, aim, choices))) {
        // An edge that cannot be aimed at now must not keep the turn from the others.
        edges.charge(10us);
      } else if (wanted) {
        if (!aimed) draw_case(plan(), point, choices);
        source_ = aimed ? Source::edge : Source::fresh;
        return 1 + head.size() + choices.used();
      }
    }
  }

  void run(const Origin& origin) {
    Reply reply = server_.run(origin, coverage_.features());
    const Outcome outcome = reply.verdict->outcome;
    if (outcome == Outcome::passed || outcome == Outcome::undecided) {
      // The supervisor counts the cases that it hears of.
      if (reply.verdict->is_worth_telling()) {
        follow(server_.ask(std::move(reply)));
      } else {
        ++server_.page().shares[origin.entry].outcomes[static_cast<std::size_t>(outcome)];
      }
      std::vector<int64_t> reached = coverage_.publish(origin.entry);
      if (reached.empty()) return;
      const Seed seed{static_cast<int64_t>(origin.entry), hex_of(origin.bytes), std::move(reached)};
      follow(server_.ask({.news = News::seed, .seed = seed}));
      return;
    }
    // A failing input stays out of the corpus, or the fuzzer would dwell on the first bug that it met.
    coverage_.discard();
    follow(server_.ask(std::move(reply)));
  }

  /// Lets the supervisor hand over what others have found, and run the probes of its search for edges.
  void pulse() {
    Reply pulse{.news = News::pulse, .watching = server_.observer().watches_launches()};
    for (std::size_t entry = 0; entry < lanes_.size() && diet_ != Diet::large; ++entry) {
      Lane& lane = lanes_[entry];
      if (lane.queued.empty() && !std::exchange(lane.caught_up, true))
        pulse.caught_up.push_back(static_cast<int64_t>(entry));
    }
    Request request = server_.ask(std::move(pulse));
    while (request.order == Order::probe) {
      Reply reply = server_.run({static_cast<std::size_t>(request.entry), -1, bytes_of(request.choices)});
      reply.signature = server_.observer().signature();
      coverage_.discard();
      request = server_.ask(std::move(reply));
    }
    follow(std::move(request));
    next_pulse_ = Clock::now() + pulse_interval;
  }

  void follow(Request request) {
    for (Seed& seed : request.seeds) {
      if (diet_ != Diet::large || kind_of(seed.entry, bytes_of(seed.choices)).large)
        lanes_[seed.entry].queued.push_back(std::move(seed.choices));
    }
    for (const Seed& edge : request.edges) {
      const std::vector<uint8_t> bytes = bytes_of(edge.choices);
      std::span<const uint8_t> rest = bytes;
      lanes_[edge.entry].edges.add(take_aim(rest));
    }
  }

  Server& server_;
  Coverage coverage_;
  SeededChoices random_;
  bool blind_;
  bool restarted_;
  Diet diet_;
  std::vector<Lane> lanes_;
  Source source_ = Source::mutation;  // Of the input in hand.
  Clock::time_point next_pulse_ = Clock::now() + pulse_interval;
  std::chrono::nanoseconds small_time_{};
  std::chrono::nanoseconds large_time_{};
};

/// libFuzzer's callbacks take no context.
Fuzzer* running = nullptr;

}  // namespace

void run_fuzzer(Server& server, Request request) {
  // The supervisor deals with signals, time-outs and saving, so libFuzzer's own handlers are off.
  std::vector<std::string> flags{"warpsift",
                                 "-seed=" + std::to_string(request.fuzzer_seed % INT32_MAX + 1),
                                 "-max_len=" + std::to_string(StatusPage::most_choice_bytes),
                                 "-entropic_scale_per_exec_time=1",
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
  end_worker(LLVMFuzzerRunDriver(&count, &values, [](const uint8_t* data, size_t size) {
    running->test({data, size});
    return 0;
  }));
}

}  // namespace warpsift

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned int /*seed*/) {
  return warpsift::running->mutate({data, max_size}, size);
}
