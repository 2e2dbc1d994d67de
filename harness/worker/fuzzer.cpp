#include "harness/worker/fuzzer.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "generators/noise.hpp"
#include "harness/shared/byte_choices.hpp"
#include "harness/worker/coverage.hpp"

extern "C" {
int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t* data, size_t size));
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace warpsift {
namespace {

using namespace std::chrono_literals;

/// How far an entry point may run ahead of the one that has had the least time.
constexpr std::chrono::nanoseconds lead = 20ms;
/// Cases with a larger budget than this get at most half of the time, however much libFuzzer likes them.
constexpr int64_t large_budget = 1 << 13;

/// An input is one byte for the entry point, then the choices of its case.
class Fuzzer {
 public:
  Fuzzer(Server& server, Request request)
      : server_(server),
        coverage_(server.plan().entries.size()),
        random_(request.fuzzer_seed),
        blind_(request.blind) {
    server_.device().count_branches(coverage_.branches());
    queue(std::move(request));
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
    const Origin origin{input[0] % entries(), -1, {input.begin() + 1, input.end()}};
    const bool large = is_large(origin);
    if (is_ahead(origin.entry) || (large && large_time_ > small_time_ && !from_queue_)) return;

    const auto start = std::chrono::steady_clock::now();
    run(origin);
    const std::chrono::nanoseconds spent = std::chrono::steady_clock::now() - start;
    server_.page().shares[origin.entry].nanoseconds += spent.count();
    (large ? large_time_ : small_time_) += spent;
  }

  std::size_t mutate(std::span<uint8_t> room, std::size_t size) {
    const std::size_t neediest = least_served();
    from_queue_ = !queued_[neediest].empty();
    if (from_queue_) {
      const std::vector<uint8_t> bytes = bytes_of(queued_[neediest].front());
      queued_[neediest].pop_front();
      room[0] = static_cast<uint8_t>(neediest);
      const std::size_t count = std::min(bytes.size(), room.size() - 1);
      std::copy_n(bytes.begin(), count, room.begin() + 1);
      return 1 + count;
    }
    if (blind_ || size < 2 || random_.one_in(3)) return fresh_input(neediest, room);
    return 1 + LLVMFuzzerMutate(&room[1], size - 1, room.size() - 1);
  }

 private:
  std::size_t entries() const { return server_.plan().entries.size(); }
  int64_t time_of(std::size_t entry) const { return server_.page().shares[entry].nanoseconds; }

  std::size_t least_served() const {
    std::size_t least = 0;
    for (std::size_t entry = 1; entry < entries(); ++entry) {
      if (time_of(entry) < time_of(least)) least = entry;
    }
    return least;
  }

  bool is_ahead(std::size_t entry) const { return time_of(entry) - time_of(least_served()) > lead.count(); }

  bool is_large(const Origin& origin) const {
    ByteChoices choices(origin.bytes);
    const Plan& plan = server_.plan();
    return draw_budget(plan, plan.entries[origin.entry], choices) > std::max(large_budget, plan.min_elements);
  }

  /// Random choices, cut to those that the generator reads so that later mutations all count.
  std::size_t fresh_input(std::size_t entry, std::span<uint8_t> room) {
    const uint64_t key = noise64(random_.seed(), random_.seed());
    for (uint32_t i = 0; i < room.size(); ++i) room[i] = static_cast<uint8_t>(noise32(key, i));
    room[0] = static_cast<uint8_t>(entry);
    ByteChoices choices(room.subspan(1));
    draw_case(server_.plan(), server_.plan().entries[entry], choices);
    return 1 + choices.used();
  }

  void run(const Origin& origin) {
    Features features(coverage_.features());
    const Reply reply = server_.run(origin, features);
    const Outcome outcome = reply.verdict->outcome;
    if (outcome == Outcome::passed || outcome == Outcome::undecided) {
      // The supervisor counts the cases that it hears of.
      if (reply.verdict->least_shift > 0) {
        queue(server_.ask(reply));
      } else {
        ++server_.page().shares[origin.entry].outcomes[static_cast<std::size_t>(outcome)];
      }
      std::vector<int64_t> reached = coverage_.publish(origin.entry);
      if (reached.empty()) return;
      const Seed seed{static_cast<int64_t>(origin.entry), hex_of(origin.bytes), std::move(reached)};
      queue(server_.ask({.news = News::seed, .seed = seed}));
      return;
    }
    // A failing input stays out of the corpus, or the fuzzer would dwell on the first bug that it met.
    coverage_.discard();
    queue(server_.ask(reply));
  }

  void queue(Request request) {
    queued_.resize(entries());
    for (Seed& seed : request.seeds) queued_[seed.entry].push_back(std::move(seed.choices));
  }

  Server& server_;
  Coverage coverage_;
  SeededChoices random_;
  bool blind_;
  std::vector<std::deque<std::string>> queued_;  // Seeds from earlier runs and other workers, by entry.
  bool from_queue_ = false;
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
