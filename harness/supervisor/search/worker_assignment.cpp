#include "harness/supervisor/search/worker_assignment.hpp"

#include <algorithm>

namespace warpsift {
namespace {

/// A run that is shorter than this would spend too much of its time on starting a worker for each core.
constexpr Seconds worth_every_core{120};
/// Each worker holds a context on the GPU, and a Python worker also holds its imports in memory.
constexpr int most_plugin_jobs_per_gpu = 16;
constexpr int most_python_jobs_per_gpu = 8;

}  // namespace

std::vector<WorkerAssignment> assign_workers(const Resources& resources, const Plan& plan) {
  const int gpus = resources.gpus;
  if (gpus == 0) return std::vector<WorkerAssignment>(resources.jobs.value_or(resources.usual_jobs));

  const bool has_large = plan.max_elements > large_budget;
  const bool has_small = plan.min_elements <= large_budget;
  int per_gpu = resources.usual_jobs;
  if (resources.time >= worth_every_core && (resources.python || has_large))
    per_gpu = resources.python ? most_python_jobs_per_gpu : most_plugin_jobs_per_gpu;
  const int jobs = resources.jobs.value_or(std::max(gpus, std::min(resources.cores, gpus * per_gpu)));

  std::vector<WorkerAssignment> assignments(jobs);
  for (int job = 0; job < jobs; ++job) {
    assignments[job].gpu = job % gpus;
    const bool shares_its_gpu = job >= gpus || job + gpus < jobs;
    if (shares_its_gpu && !resources.python && has_large && has_small)
      assignments[job].size_class = job < gpus ? SizeClass::small : SizeClass::large;
  }
  return assignments;
}

}  // namespace warpsift
