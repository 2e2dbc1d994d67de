#include "harness/worker/cuda_device.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <boost/scope_exit.hpp>

#include "emulator/device_code.hpp"
#include "harness/worker/launch_log.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

/// The fat binaries of the loaded plugin. A Python target has none: its framework chooses the code.
std::vector<device_code::LoadedUnit> plugin_units() {
  std::vector<device_code::LoadedUnit> units = device_code::loaded_units();
  std::erase_if(units, [](const device_code::LoadedUnit& unit) {
    const std::unique_ptr<void, int (*)(void*)> library(dlopen(unit.library.c_str(), RTLD_LAZY | RTLD_NOLOAD),
                                                        dlclose);
    return !library || dlsym(library.get(), "warpsift_target_v1") == nullptr;
  });
  return units;
}

}  // namespace

CudaDevice::CudaDevice(const Library& runtime, bool exact_allocations)
    : runtime_{runtime, *this}, exact_allocations_(exact_allocations) {
  cudaStream_t stream = nullptr;
  // A blocking stream, so that a launcher which uses the default stream is still ordered with the copies.
  cudaError_t status = runtime_.cudaSetDevice(0);
  if (status == cudaSuccess) status = runtime_.cudaStreamCreateWithFlags(&stream, cudaStreamDefault);
  if (status != cudaSuccess)
    throw CannotRun(fmt::format("cannot use the GPU: {}", runtime_.cudaGetErrorString(status)));
  stream_ = {stream, runtime_.cudaStreamDestroy};
  memory_ = exact_allocations ? exact_memory(runtime_, stream) : packed_memory(runtime_, stream);
}

DeviceInfo CudaDevice::info() const {
  int major = 0;
  int minor = 0;
  int driver = 0;
  runtime_.require(runtime_.cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  runtime_.require(runtime_.cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0));
  runtime_.require(runtime_.cudaDriverGetVersion(&driver));
  const auto gpu = static_cast<uint32_t>(10 * major + minor);
  return {"cuda", gpu_name(), fmt::format("CUDA {}.{}", driver / 1000, driver % 1000 / 10), true,
          device_code::architecture_name(gpu, device_code::oldest_code_on(gpu, plugin_units()))};
}

void CudaDevice::upload(const Call& call, std::vector<std::byte*>& storages) {
  // The harness's own kernels are no part of a signature.
  const bool listened = launches_ != nullptr && launches_->listen(false);
  BOOST_SCOPE_EXIT_ALL(&) {
    if (listened) launches_->listen(true);
  };
  memory_->upload(call, storages);
}

bool CudaDevice::watch_launches(LaunchLog& log) {
  trace_launches(log);
  launches_ = &log;
  return true;
}

void CudaDevice::trace_launches(LaunchLog& log) { trace_gpu_launches(log); }

std::optional<Failure> CudaDevice::download(const Call& call, const std::function<void()>& meanwhile) {
  if (launches_ != nullptr) launches_->close();
  const cudaError_t launched = runtime_.cudaGetLastError();
  const cudaError_t copied = memory_->download(call);
  meanwhile();
  const cudaError_t finished = runtime_.cudaStreamSynchronize(stream_.get());
  if (finished != cudaSuccess) return explain(finished);
  if (launched != cudaSuccess) return explain(launched);
  return explain(copied != cudaSuccess ? copied : memory_->finish_download(call));
}

std::optional<Failure> CudaDevice::explain(cudaError_t status) {
  if (status == cudaSuccess) return std::nullopt;
  runtime_.cudaGetLastError();
  const std::string text = runtime_.cudaGetErrorString(status);
  const CudaError* const error = cuda_error(status);
  end_case_if_machine_fault(error, "the launch failed: " + text, *this);
  if (error == nullptr)
    return Failure{Check::error, "refused", "the launch failed: " + text, "a launch", text};

  const auto fault = [&](Check check, const char* rule) {
    return Failure{check, rule, "the kernel faulted: " + text, "a kernel that ends", text};
  };
  switch (status) {
    case cudaErrorIllegalAddress:
    case cudaErrorInvalidAddressSpace:
      return fault(Check::memory, "out-of-bounds");
    case cudaErrorMisalignedAddress:
      return fault(Check::memory, "misaligned");
    case cudaErrorLaunchTimeout:
      return fault(Check::hang, "no-return");
    default:
      return fault(Check::crash, "device-trap");
  }
}

std::optional<Failure> CudaDevice::capture(const std::function<void()>& enqueue) {
  graph_.reset();
  runtime_.require(runtime_.cudaStreamSynchronize(stream_.get()));
  runtime_.require(runtime_.cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal));
  enqueue();

  cudaGraph_t graph = nullptr;
  cudaError_t status = runtime_.cudaStreamEndCapture(stream_.get(), &graph);
  const Owned<cudaGraph_t> recorded(graph, runtime_.cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  if (status == cudaSuccess) status = runtime_.cudaGraphInstantiateWithFlags(&executable, graph, 0);
  graph_ = {executable, runtime_.cudaGraphExecDestroy};
  if (status == cudaSuccess) status = runtime_.cudaGetLastError();

  std::optional<Failure> failure = explain(status);
  if (!failure) return std::nullopt;
  return Failure{Check::graph, "capture",
                 fmt::format("the call cannot be captured in a graph: {}", failure->actual), "a graph",
                 failure->actual};
}

void CudaDevice::replay() {
  // An error stays with the runtime, and `download` explains it.
  runtime_.cudaGraphLaunch(graph_.get(), stream_.get());
}

}  // namespace warpsift
