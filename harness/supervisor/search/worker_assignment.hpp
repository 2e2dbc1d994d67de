#pragma once

#include <optional>
#include <vector>

#include "harness/shared/messages.hpp"
#include "harness/supervisor/clock.hpp"

namespace warpsift {

/// What a campaign has to work with.
struct Resources {
  int cores = 1;
  int gpus = 0;
  int usual_jobs = 1;  ///< For one GPU, or for the CPU.
  bool python = false;
  std::optional<int> jobs;  ///< The value of `--jobs`.
  Seconds time{};           ///< How long the campaign runs.
};

/// Where one worker of a campaign runs, and on what.
struct WorkerAssignment {
  int gpu = 0;
  SizeClass size_class = SizeClass::mixed;

  bool operator==(const WorkerAssignment&) const = default;
};

/// Spreads a campaign's workers over the GPUs. The first is on the first GPU.
///
/// Workers only time-slice a GPU. A plugin's small cases wait for it most of their time, and run fastest in
/// one worker; large ones spend theirs in the oracle. So one worker on each GPU takes the small cases, and
/// any others the large ones.
std::vector<WorkerAssignment> assign_workers(const Resources& resources, const Plan& plan);

}  // namespace warpsift
