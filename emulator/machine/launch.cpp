#include "emulator/machine/launch.hpp"

#include <algorithm>
#include <cfenv>
#include <cstdio>
#include <map>
#include <numeric>
#include <utility>

#include "emulator/machine/cluster.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

/// Hands out a grid's clusters, shuffled only within waves that fit the device. As on hardware, a block that
/// waits for an earlier one (the look-back of a scan) then never keeps it from starting.
class ClusterOrder {
 public:
  explicit ClusterOrder(const Launch& launch)
      : total_(launch.clusters().volume()), wave_size_(launch.resident_clusters) {}

  bool empty() const { return wave_.empty() && next_wave_ == total_; }

  uint64_t next(Random& random) {
    if (wave_.empty()) {
      wave_.resize(std::min(wave_size_, total_ - next_wave_));
      std::iota(wave_.begin(), wave_.end(), next_wave_);
      next_wave_ += wave_.size();
      random.shuffle(wave_);
    }
    const uint64_t index = wave_.back();
    wave_.pop_back();
    return index;
  }

 private:
  uint64_t total_;
  uint64_t wave_size_;
  uint64_t next_wave_ = 0;
  std::vector<uint64_t> wave_;
};

/// Shields kernels from a host that flushes subnormals, as a library built with -ffast-math makes it do.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

constexpr size_t kept_clusters = 8;

}  // namespace

Machine::Machine() = default;
Machine::~Machine() = default;

void Machine::seed(uint64_t schedule_seed) {
  settings.schedule_seed = schedule_seed;
  launches_ = 0;
}

struct Machine::Outcome {
  std::optional<Fault> fault;
  uint64_t digest = 0;

  bool operator==(const Outcome& other) const {
    return fault && other.fault ? fault->kind == other.fault->kind
                                : !fault && !other.fault && digest == other.digest;
  }
};

void Machine::run(const Launch& launch) {
  const DefaultFloatingPoint floating_point;
  if (races.ordering.now() > UINT32_MAX / 4) {
    // The clock must not wrap, so everything that holds a timestamp is reset.
    races.reset();
    clusters_.clear();
    settle();
  }
  if (!std::exchange(launch.program->launched, true)) launch.program->may_have_new_lines = true;
  const bool overlaps = launch.dependent && unsettled_stream_ == launch.stream;
  unsettled_stream_ = launch.stream;
  races.begin_launch(overlaps);
  const Grid fresh{launch,   *launch.program, memory,
                   settings, races,           Random(Random(settings.schedule_seed)() + launches_++)};

  for (bool again = false;; again = true) {
    Grid grid = fresh;
    races.begin_run(again);
    Outcome outcome;
    try {
      outcome = run_once(grid);
    } catch (const Restart&) {
      continue;
    }
    if (!grid.printed.empty()) {
      std::fputs(grid.printed.c_str(), stdout);
      std::fflush(stdout);
    }
    if (std::vector<Race> suspects = races.take_suspects(); !suspects.empty()) {
      outcome.digest = races.written().digest();
      try_suspects(fresh, std::move(suspects), outcome);
    }
    if (outcome.fault) throw Fault(*outcome.fault);
    if (launch.dependent && !overlaps && !grid.waited && races.written().digest() != 0)
      throw missing_wait_fault(grid);
    return;
  }
}

Machine::Outcome Machine::run_once(Grid& grid) {
  try {
    run_blocks(grid);
    return {};
  } catch (const Fault& fault) {
    return {fault};
  }
}

void Machine::try_suspects(const Grid& fresh, std::vector<Race> suspects, const Outcome& first) {
  const auto changes_outcome = [&](std::span<const Race> trial) {
    while (true) {
      Grid grid = fresh;
      races.begin_run(true, trial);
      try {
        Outcome outcome = run_once(grid);
        outcome.digest = races.written().digest();
        return outcome != first;
      } catch (const Restart&) {
        continue;
      }
    }
  };
  const auto throw_if_any_matters = [&] {
    if (suspects.empty() || !changes_outcome(suspects)) return;
    std::map<std::pair<uint16_t, uint16_t>, std::vector<Race>> by_lines;
    for (const Race& race : suspects) by_lines[{race.reader().site, race.writer().site}].push_back(race);
    for (const auto& [lines, group] : by_lines) {
      if (by_lines.size() > 1 && !changes_outcome(group)) continue;
      // The same two lines may also race where the value is unused, so bisect for a race that matters.
      std::span<const Race> rest = group;
      while (rest.size() > 1) {
        const std::span<const Race> half = rest.first(rest.size() / 2);
        rest = changes_outcome(half) ? half : rest.subspan(half.size());
      }
      throw race_fault(fresh, rest.front());
    }
    throw race_fault(fresh, suspects.front());
  };
  throw_if_any_matters();
  // No idiom in shared memory relies on getting either value, so there any use of the value is a race.
  std::erase_if(suspects,
                [](const Race& race) { return !race.shared || race.writer().kind == Stamp::atomic; });
  for (Race& race : suspects) race.other_value = poison_word;
  throw_if_any_matters();
}

void Machine::run_blocks(Grid& grid) {
  const Launch& launch = grid.launch;
  ClusterOrder order(launch);

  // Few clusters run side by side, to stay in the cache. More are started while all running ones wait.
  size_t wanted = 1 + grid.random.below(2);
  size_t resident = 0;
  while (resident > 0 || !order.empty()) {
    while (resident < std::min<size_t>(wanted, launch.resident_clusters) && !order.empty()) {
      if (resident == clusters_.size()) clusters_.push_back(std::make_unique<Cluster>());
      clusters_[resident++]->start(grid, order.next(grid.random));
    }
    bool all_wait = true;
    for (size_t i = resident; i-- > 0;) {
      const Progress progress = clusters_[i]->run_round();
      all_wait = all_wait && progress == Progress::polling;
      if (progress == Progress::finished) {
        std::swap(clusters_[i], clusters_[--resident]);
        grid.steps_at_progress = grid.steps;
      }
    }
    if (all_wait) wanted = resident + 1 + resident / 4;
  }
  if (clusters_.size() > kept_clusters) clusters_.resize(kept_clusters);
}

}  // namespace warpsift::emulator
