#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "harness/supervisor/workers/process.hpp"

namespace warpsift {

/// The file descriptors that a worker inherits, by their numbers in the supervisor.
struct WorkerFiles {
  int output;
  int channel;
  int page;
};

/// Starts a worker as a new program.
std::unique_ptr<Process> spawn_worker(const CommandLine& command, const WorkerFiles& files);

/// Starts the workers of a Python target without importing its libraries each time.
///
/// After its imports and before CUDA starts, the first worker forks a copy of itself that stays behind as a
/// fork server (python/warpsift/_snapshots.py). Later workers are forks of that copy. A server ends when its
/// socket closes, so it never outlives the supervisor.
class ForkServers {
 public:
  /// Forks a worker if there is a server for the command, and spawns one otherwise. Any thread may ask.
  std::unique_ptr<Process> start(CommandLine command, const WorkerFiles& files);

 private:
  class Server;

  std::mutex mutex_;
  /// There is one server for each environment, since a library may read the variable that picks the GPU while
  /// it is imported.
  std::map<std::map<std::string, std::string>, std::shared_ptr<Server>> servers_;
};

}  // namespace warpsift
