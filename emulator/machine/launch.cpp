#include "emulator/machine/launch.hpp"

#include <algorithm>
#include <cfenv>
#include <numeric>
#include <utility>

#include "emulator/machine/cluster.hpp"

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

void Machine::run(const Launch& launch) {
  const DefaultFloatingPoint floating_point;
  Grid grid{launch, *launch.program, memory, settings,
            Random(Random(settings.schedule_seed)() + launches_++)};
  ClusterOrder order(launch);
  if (!std::exchange(launch.program->launched, true)) launch.program->went_further = true;

  // Few clusters run side by side, to stay in the cache. More join them while all of those only wait.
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
        grid.steps_at_last_exit = grid.steps;
      }
    }
    if (all_wait) wanted = resident + 1 + resident / 4;
  }
  if (clusters_.size() > kept_clusters) clusters_.resize(kept_clusters);
}

}  // namespace warpsift::emulator
