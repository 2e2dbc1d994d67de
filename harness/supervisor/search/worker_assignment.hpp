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
  int usual_jobs = 1;  ///< The default number of workers for one GPU, or for the CPU.
  bool python = false;
  std::optional<int> jobs;  ///< The value of `--jobs`.
  Seconds time{};           ///< How long the campaign runs.
};

/// The GPU on which one worker of a campaign runs, and the sizes of its cases.
struct WorkerAssignment {
  int gpu = 0;
  SizeClass size_class = SizeClass::mixed;

  bool operator==(const WorkerAssignment&) const = default;
};

/// Spreads a campaign's workers over the GPUs, beginning with the first GPU.
///
/// Workers can only time-slice a GPU. A plugin's small cases spend most of their time waiting for it, and run
/// fastest in a single worker, whereas large cases spend their time in the reference. So one worker on each
/// GPU takes the small cases, and any others take the large ones.
std::vector<WorkerAssignment> assign_workers(const Resources& resources, const Plan& plan);

}  // namespace warpsift
