// The C interface of libwarpsift_worker.so.
#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <warpsift/worker.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "harness/worker/cuda_libraries.hpp"
#include "harness/worker/emulated_device.hpp"
#include "harness/worker/server.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

// Set as the worker starts; the C interface has no place for them.
StatusPage* page = nullptr;
bool on_gpu = false;
/// A copy of the status page's count of pauses, with which a forked worker initialises its own page.
std::atomic<int> pauses = 0;

Configurations configurations;
const warpsift_target* references = nullptr;

/// Runs `body`, and turns what it throws into a message and exit 3.
template <class Body>
auto or_end(const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    end_worker(exit_cannot_run);
  }
}

/// The supervisor's socket closes however it ends. This then kills the worker's process group, including any
/// compilers that it started.
void watch_supervisor() {
  pollfd socket{channel_descriptor, POLLRDHUP, 0};
  while (poll(&socket, 1, -1) <= 0) continue;
  kill(0, SIGKILL);
}

/// `plugin` is null for a Python target.
std::unique_ptr<Device> open_gpu(const Library* plugin = nullptr) {
  // A fork server leaves the driver uninitialised, so a forked worker initialises it here.
  if (const std::optional<std::string> obstacle = why_no_gpu())
    throw CannotRun(fmt::format("the GPU can no longer be used: {}", *obstacle));
  // The harness shares the plugin's runtime, since a failed launch leaves its error only there.
  const bool links_runtime = plugin != nullptr && plugin->has("cudaGetLastError");
  return std::make_unique<CudaDevice>(links_runtime ? *plugin : load_cuda_library("cudart"),
                                      std::getenv(exact_allocations_variable) != nullptr);
}

struct LoadedPlugin {
  Library library;
  const warpsift_target& target;
};

LoadedPlugin open_plugin(const std::string& path) {
  try {
    const Library library = load_plugin(path);
    return {library, *library.get<decltype(warpsift_target_v1)>("warpsift_target_v1")()};
  } catch (const CannotRun& error) {
    throw CannotRun(fmt::format("cannot load the plugin: {}", error.what()));
  }
}

}  // namespace
}  // namespace warpsift

using namespace warpsift;

void warpsift_worker_attach(int gpu) {
  or_end([&] {
    on_gpu = gpu != 0;
    if (page != nullptr) StatusPage::unmap(page);
    page = StatusPage::map(page_descriptor);
    page->pauses = pauses.load();
    close(page_descriptor);
    fcntl(channel_descriptor, F_SETFD, FD_CLOEXEC);
    std::thread(watch_supervisor).detach();

    // Crashes are routine here, and a core of each would fill the disk.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);

    // Every case allocates and frees rows of scratch. Handing them back to the system would fault them in
    // again.
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
  });
}

const char* warpsift_worker_start() {
  return or_end([] {
    const char* const wanted = std::getenv(device_variable);
    if (wanted == nullptr) throw CannotRun("a worker is started by the warpsift command, not by hand");
    warpsift_worker_attach(0);
    if (std::string_view(wanted) != "cpu") {
      const std::optional<std::string> obstacle = why_no_gpu();
      if (obstacle && std::string_view(wanted) == "cuda") {
        throw CannotRun(fmt::format("no GPU can be used: {}; --device cpu runs without one", *obstacle));
      }
      on_gpu = !obstacle;
    }
    page->gpus = on_gpu ? count_gpus() : 0;
    return on_gpu ? "cuda" : "cpu";
  });
}

int warpsift_worker_serve(const warpsift_target* target) {
  return or_end([&]() -> int {
    const std::unique_ptr<Device> device = on_gpu ? open_gpu() : host_device();
    Server(*target, references, *device, *page, configurations).serve("");
  });
}

int warpsift_worker_serve_emulated(const warpsift_target* target, int graphs) {
  return or_end([&]() -> int {
    using Client = EmulatedDevice::Client;
    EmulatedDevice device(worker_folder() / "emulator",
                          graphs != 0 ? Client::framework : Client::framework_without_graphs);
    Server(*target, references, device, *page, configurations).serve("");
  });
}

int warpsift_worker_serve_plugin(const char* path, const char* about) {
  return or_end([&]() -> int {
    const auto serve = [&](const warpsift_target& target, Device& device) {
      Server(target, references, device, *page, configurations).serve(about != nullptr ? about : "");
    };
    if (on_gpu) {
      const LoadedPlugin plugin = open_plugin(path);
      serve(plugin.target, *open_gpu(&plugin.library));
    } else {
      EmulatedDevice emulator(worker_folder() / "emulator", EmulatedDevice::Client::plugin);
      const warpsift_target& target = open_plugin(path).target;
      emulator.inspect(path);
      serve(target, emulator);
    }
    return 0;
  });
}

void warpsift_worker_add_references(const warpsift_target* target) { references = target; }

size_t warpsift_worker_choose(const char* const* options, size_t count) {
  return configurations.choose({options, count});
}

void warpsift_worker_pause(int paused) {
  const int step = paused != 0 ? 1 : -1;
  pauses += step;
  if (page != nullptr) page->pauses += step;
}

void warpsift_worker_note(const char* text) {
  Channel(channel_descriptor).send(Reply{.kind = ReplyKind::note, .text = text});
}

void warpsift_worker_wrong_tree(const char* file) {
  Channel(channel_descriptor).send(Reply{.kind = ReplyKind::wrong_tree, .text = file});
  end_worker(exit_cannot_run);
}
