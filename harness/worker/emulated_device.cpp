#include "harness/worker/emulated_device.hpp"

#include <algorithm>

#include "generators/noise.hpp"
#include "harness/worker/launch_log.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

// The warp instructions that a launch may take: enough for a grid that fills a GPU with mostly idle blocks,
// and for hundreds of passes over every tensor.
constexpr double steps_per_launch = 2e7;
constexpr double steps_per_byte = 200;

/// Calls `visit(offset in the image, address, bytes)` for the guard bands on both sides of each argument. The
/// emulator's allocations are host memory, with dead space around them in which the bands fit.
template <class Visit>
void for_each_band(const Call& call, std::span<std::byte* const> storages, Visit visit) {
  constexpr std::size_t band = guard_band_bytes / 2;  // Neighbours in the image share a band.
  for (std::size_t i = 0; i < storages.size(); ++i) {
    const Call::Argument& argument = call.arguments()[i];
    if (argument.on_host || argument.far || argument.bytes == 0) continue;
    visit(argument.start - band, storages[i] - band, band);
    visit(argument.start + argument.bytes, storages[i] + argument.bytes, band);
  }
}

std::optional<Failure> failure_of(warpsift_emulator_fault fault, const char* message) {
  switch (fault) {
    case WARPSIFT_EMULATOR_NO_FAULT:
      return std::nullopt;
    case WARPSIFT_EMULATOR_OUT_OF_BOUNDS:
      return Failure{Check::memory, "out-of-bounds", message, "accesses inside their tensors", "one outside"};
    case WARPSIFT_EMULATOR_MISALIGNED:
      return Failure{Check::memory, "misaligned", message, "aligned accesses", "a misaligned one"};
    case WARPSIFT_EMULATOR_RACE:
      return Failure{Check::race, "shared-memory", message, "a barrier between the accesses", "none"};
    case WARPSIFT_EMULATOR_GLOBAL_RACE:
      return Failure{Check::race, "global-memory", message,
                     "a barrier, or a release and an acquire, between the accesses", "none"};
    case WARPSIFT_EMULATOR_PENDING_COPY:
      return Failure{Check::race, "async-copy", message, "a wait for the copy", "none"};
    case WARPSIFT_EMULATOR_EARLY_ACCESS:
      return Failure{Check::race, "grid-dependency", message, "a griddepcontrol.wait before the access",
                     "none"};
    case WARPSIFT_EMULATOR_DIVERGENT_BARRIER:
      return Failure{Check::race, "divergent-barrier", message, "all threads at one barrier",
                     "threads at others"};
    case WARPSIFT_EMULATOR_NO_PROGRESS:
      return Failure{Check::hang, "no-return", message, "a kernel that ends", "one that does not"};
    case WARPSIFT_EMULATOR_TRAP:
      return Failure{Check::crash, "device-trap", message, "a kernel that ends", "a trap"};
    case WARPSIFT_EMULATOR_UNSUPPORTED:
      break;
  }
  throw CannotRun(message);
}

}  // namespace

EmulatedDevice::EmulatedDevice(const std::filesystem::path& folder, Client client)
    : CudaDevice(Library(folder / "libcudart.so.13"), true),
      configure_(library().get<decltype(warpsift_emulator_configure)>("warpsift_emulator_configure")),
      take_fault_(library().get<decltype(warpsift_emulator_take_fault)>("warpsift_emulator_take_fault")),
      list_lines_(library().get<decltype(warpsift_emulator_list_lines)>("warpsift_emulator_list_lines")),
      take_run_lines_(
          library().get<decltype(warpsift_emulator_take_run_lines)>("warpsift_emulator_take_run_lines")),
      take_collision_(
          library().get<decltype(warpsift_emulator_take_collision)>("warpsift_emulator_take_collision")),
      record_comparisons_(library().get<decltype(warpsift_emulator_record_comparisons)>(
          "warpsift_emulator_record_comparisons")),
      take_comparisons_(
          library().get<decltype(warpsift_emulator_take_comparisons)>("warpsift_emulator_take_comparisons")),
      client_(client) {
  // A plugin that was built with CUDA 12 binds to this stand-in, which passes its calls on.
  const Library for_cuda_12(folder / "libcudart.so.12");
}

void EmulatedDevice::inspect(const std::string& plugin) const {
  const auto inspect = library().get<decltype(warpsift_emulator_inspect)>("warpsift_emulator_inspect");
  if (const char* reason = inspect(plugin.c_str())) throw CannotRun(reason);
}

DeviceInfo EmulatedDevice::info() const {
  const auto architecture =
      library().get<decltype(warpsift_emulator_architecture)>("warpsift_emulator_architecture");
  return {"cpu", "PTX emulator", "", client_ != Client::framework_without_graphs, architecture()};
}

void EmulatedDevice::begin_case(uint64_t seed, double timeout_scale) {
  schedule_ = seed;
  timeout_scale_ = timeout_scale;
}

void EmulatedDevice::count_branches(std::span<uint8_t> counters) {
  library().get<decltype(warpsift_emulator_count_branches)>("warpsift_emulator_count_branches")(
      counters.data(), counters.size());
}

std::span<const warpsift_emulator_comparison> EmulatedDevice::take_comparisons() {
  const warpsift_emulator_comparison* first = nullptr;
  const std::size_t count = take_comparisons_(&first);
  return {first, count};
}

void EmulatedDevice::trace_launches(LaunchLog& log) {
  library().get<decltype(warpsift_emulator_watch_launches)>("warpsift_emulator_watch_launches")(
      [](void* context, const char* kernel, const unsigned* grid, const unsigned* block,
         size_t shared_bytes) {
        static_cast<LaunchLog*>(context)->note(kernel, {grid[0], grid[1], grid[2]},
                                               {block[0], block[1], block[2]}, shared_bytes);
      },
      &log);
}

SourceLines EmulatedDevice::lines_from(decltype(&warpsift_emulator_list_lines) list) {
  SourceLines lines;
  list(
      [](void* context, const char* path, size_t path_size, uint32_t line) {
        (*static_cast<SourceLines*>(context))[std::string(path, path_size)].push_back(line);
      },
      &lines);
  return lines;
}

void EmulatedDevice::upload(const Call& call, std::vector<std::byte*>& storages) {
  // The schedule differs between launches and between cases, yet a replay with the same seed meets the same
  // one.
  const std::size_t bytes = call.device_image().bytes;
  schedule_ = noise64(schedule_, bytes);
  const double steps = timeout_scale_ * (steps_per_launch + steps_per_byte * static_cast<double>(bytes));
  configure_(schedule_, static_cast<uint64_t>(steps));
  CudaDevice::upload(call, storages);
  if (!has_bands()) return;
  storages_ = storages;
  for_each_band(call, storages_,
                [](std::size_t, std::byte* band, std::size_t size) { std::fill_n(band, size, guard); });
}

std::optional<Failure> EmulatedDevice::download(const Call& call, const std::function<void()>& meanwhile) {
  // The controls and follow-ups of a case have sizes of their own, so the record ends here.
  take_comparisons();
  if (has_bands()) {
    std::byte* const after = call.device_image().after.data();
    std::size_t end = 0;
    for (const Call::Argument& argument : call.arguments()) {
      if (argument.on_host) continue;
      std::fill(after + end, after + argument.start, guard);
      end = argument.start + argument.bytes;
    }
    std::fill(after + end, after + call.device_image().bytes, guard);
    for_each_band(call, storages_, [&](std::size_t offset, const std::byte* band, std::size_t size) {
      std::copy_n(band, size, after + offset);
    });
  }
  return CudaDevice::download(call, meanwhile);
}

std::optional<Failure> EmulatedDevice::take_collision() {
  const char* message = "";
  const warpsift_emulator_fault fault = take_collision_(&message);
  return failure_of(fault, message);
}

void EmulatedDevice::reverse_collisions(bool reversed) {
  library().get<decltype(warpsift_emulator_keep_first_writes)>("warpsift_emulator_keep_first_writes")(
      reversed ? 1 : 0);
}

std::optional<Failure> EmulatedDevice::explain(cudaError_t status) {
  const char* message = "";
  const warpsift_emulator_fault fault = take_fault_(&message);
  return fault == WARPSIFT_EMULATOR_NO_FAULT ? CudaDevice::explain(status) : failure_of(fault, message);
}

}  // namespace warpsift
