#include "emulator/control.h"

#include <dlfcn.h>

#include <bit>
#include <filesystem>
#include <utility>

#include "emulator/device_code.hpp"
#include "emulator/ptx/reader.hpp"
#include "emulator/runtime/fatbin.hpp"
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

bool comes_from(const Unit& unit, const char* path) {
  Dl_info library{};
  std::error_code ignored;
  return dladdr(unit.wrapper, &library) != 0 && std::filesystem::equivalent(library.dli_fname, path, ignored);
}

/// Throws the reason why the plugin cannot run.
void inspect(Registry& registry, const char* path) {
  bool registered = false;
  for (Unit& unit : registry.units()) {
    if (!comes_from(unit, path)) continue;
    registered = true;
    if (!unit.entities.empty()) registry.module_of(unit);
  }
  if (!registered && has_device_code(path)) {
    unsupported(
        "the emulator cannot run this plugin: it links the CUDA runtime statically, or one that is not of "
        "CUDA 12 or 13; link it with nvcc -cudart shared");
  }
}

void visit_lines(void (Module::*list)(const Module::LineVisitor&), warpsift_emulator_line_listener* listener,
                 void* context) {
  const Module::LineVisitor visit = [&](std::string_view path, uint32_t line) {
    listener(context, path.data(), path.size(), line);
  };
  // This bypasses `api`, because reading the coverage must not leave an error for the target to find.
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  for (Module* module : runtime.registry.modules()) {
    try {
      (module->*list)(visit);
    } catch (const warpsift::ptx::SyntaxError&) {
      // The error is reported when the kernel is launched.
    }
  }
}

}  // namespace

extern "C" {

const char* warpsift_emulator_inspect(const char* plugin_path) {
  thread_local std::string reason;
  reason.clear();
  api([&](Runtime& runtime) {
    try {
      inspect(runtime.registry, plugin_path);
    } catch (const Fault& fault) {
      reason = fault.what();
    }
  });
  return reason.empty() ? nullptr : reason.c_str();
}

const char* warpsift_emulator_architecture() {
  thread_local std::string name;
  api([](Runtime& runtime) {
    const Architecture architecture = runtime.registry.architecture();
    name = warpsift::device_code::architecture_name(architecture.gpu, architecture.oldest_code);
  });
  return name.c_str();
}

void warpsift_emulator_configure(uint64_t schedule_seed, uint64_t step_budget) {
  api([&](Runtime& runtime) {
    runtime.machine.seed(schedule_seed);
    runtime.machine.settings.step_budget = step_budget;
  });
}

void warpsift_emulator_detect_races(int enabled) {
  api([&](Runtime& runtime) { runtime.machine.settings.detect_races = enabled != 0; });
}

warpsift_emulator_fault warpsift_emulator_take_fault(const char** message) {
  thread_local std::optional<Fault> taken;
  api([](Runtime& runtime) {
    taken = std::exchange(runtime.fault, std::nullopt);
    if (runtime.escape) taken = runtime.escape;
  });
  if (taken) last_error() = cudaSuccess;
  if (message != nullptr) *message = taken ? taken->what() : "";
  return taken ? taken->kind : WARPSIFT_EMULATOR_NO_FAULT;
}

warpsift_emulator_fault warpsift_emulator_take_collision(const char** message) {
  thread_local std::optional<Fault> taken;
  api([](Runtime& runtime) { taken = std::exchange(runtime.machine.races.collision, std::nullopt); });
  if (message != nullptr) *message = taken ? taken->what() : "";
  return taken ? taken->kind : WARPSIFT_EMULATOR_NO_FAULT;
}

void warpsift_emulator_keep_first_writes(int enabled) {
  api([&](Runtime& runtime) { runtime.machine.races.first_write_wins = enabled != 0; });
}

void warpsift_emulator_count_branches(uint8_t* counters, size_t size) {
  api([&](Runtime& runtime) {
    runtime.machine.settings.branch_counters = {counters, counters == nullptr ? 0 : std::bit_floor(size)};
  });
}

void warpsift_emulator_record_comparisons() {
  api([](Runtime& runtime) {
    runtime.comparisons.clear();
    runtime.machine.settings.comparisons = &runtime.comparisons;
  });
}

size_t warpsift_emulator_take_comparisons(const warpsift_emulator_comparison** comparisons) {
  size_t count = 0;
  api([&](Runtime& runtime) {
    runtime.machine.settings.comparisons = nullptr;
    *comparisons = runtime.comparisons.records().data();
    count = runtime.comparisons.records().size();
  });
  return count;
}

void warpsift_emulator_watch_launches(warpsift_emulator_launch_listener* listener, void* context) {
  api([&](Runtime& runtime) {
    runtime.launch_listener = listener;
    runtime.launch_context = context;
  });
}

void warpsift_emulator_list_lines(warpsift_emulator_line_listener* listener, void* context) {
  visit_lines(&Module::list_lines, listener, context);
}

void warpsift_emulator_take_run_lines(warpsift_emulator_line_listener* listener, void* context) {
  visit_lines(&Module::take_run_lines, listener, context);
}

}  // extern "C"
