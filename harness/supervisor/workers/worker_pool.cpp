#include "harness/supervisor/workers/worker_pool.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "harness/run/address_limit.hpp"
#include "harness/supervisor/target/description.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr Seconds gpu_timeout{10};
constexpr Seconds cpu_timeout{30};
/// Workers can only time-slice a GPU. A plugin's small cases run fastest with the GPU to themselves, whereas
/// a Python target leaves it idle most of the time.
constexpr int python_jobs_per_gpu = 4;
constexpr int most_retries = 2;
constexpr const char* no_fork_variable = "WARPSIFT_NO_FORK";

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

WorkerPool::WorkerPool(TargetOptions target, WorkerOptions options, std::filesystem::path project,
                       std::function<void(const std::string&)> take_note)
    : target_(std::move(target)),
      options_(std::move(options)),
      project_(std::move(project)),
      is_python_(is_python_target(target_.name)),
      setup_{.command = worker_command(target_, options_, project_),
             .verbose = options_.verbose,
             .trees = source_trees_of(target_),
             .take_note = std::move(take_note),
             .target = target_.name} {
  if (is_python_ && std::getenv(no_fork_variable) == nullptr) setup_.forks = std::make_shared<ForkServers>();
  first_ = std::make_unique<Worker>(setup_);
  hello_ = first_->start();
  gpus_ = first_->page().gpus;

  setup_.command.environment[device_variable] = hello_.device->kind;
  setup_.timeout = options_.timeout.value_or(on_gpu() ? gpu_timeout : cpu_timeout);
  setup_.check_hello = [this](const Reply& hello) {
    if (define_same_ops(hello_, hello, target_.name)) return;
    throw BadDefinition(target_.name +
                        ": two of its processes define different ops; a schema must not depend on chance or "
                        "change during a run");
  };
}

std::unique_ptr<Worker> WorkerPool::take_from(std::unique_ptr<Worker>& slot) {
  const std::scoped_lock lock(mutex_);
  return std::move(slot);
}

std::unique_ptr<Worker> WorkerPool::take() {
  std::unique_ptr<Worker> worker = take_from(first_);
  if (!worker) worker = std::make_unique<Worker>(setup_);
  worker->follow(*plan_);
  return worker;
}

std::unique_ptr<Worker> WorkerPool::take_on_gpu(int gpu) {
  WorkerOptions on_one = options_;
  on_one.device = fmt::format("cuda:{}", gpu);
  const std::scoped_lock lock(mutex_);
  const auto [setup, is_new] = setups_by_gpu_.try_emplace(gpu, setup_);
  if (is_new) setup->second.command = worker_command(target_, on_one, project_);
  auto worker = std::make_unique<Worker>(setup->second);
  worker->follow(*plan_);
  return worker;
}

void WorkerPool::with_spare(const std::function<void(Worker&)>& job) {
  std::unique_ptr<Worker> worker = take_from(spare_);
  if (!worker) worker = take();
  job(*worker);
  worker->sanitize(std::nullopt);
  const std::scoped_lock lock(mutex_);
  spare_.swap(worker);
}

Reply WorkerPool::retried(std::size_t entry, const std::function<Case()>& value, Reply reply) {
  // A saved far case does not come this way. It stays not runnable, which keeps its run from being green.
  if (lacks_room_for_far(*reply.verdict)) reply.verdict->outcome = Outcome::declined;
  for (int tries = 0; tries < most_retries && reply.deserves_retry(); ++tries) {
    with_spare([&](Worker& worker) { reply = worker.run(entry, value()); });
    // Losing a third worker to one case would cost more than it could tell.
    if (reply.worker_lost) break;
  }
  return reply;
}

int WorkerPool::jobs() const {
  if (options_.jobs) return *options_.jobs;
  if (!on_gpu()) return usable_cores();
  return is_python_ ? std::min(usable_cores(), python_jobs_per_gpu) : 1;
}

int WorkerPool::restart_cost() const {
  if (is_python_) return 10;
  return on_gpu() ? 4 : 1;
}

}  // namespace warpsift
