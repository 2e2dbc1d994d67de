// The stand-in runtime: memory, launch limits, graphs and the plugins that it refuses.
#include <algorithm>

#include "tests/catch.hpp"
#include "tests/emulator/support.hpp"

namespace warpsift::emulator::testing {
namespace {

struct Stream {
  explicit Stream(unsigned flags = cudaStreamDefault) { succeed(cudaStreamCreateWithFlags(&handle, flags)); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() {
    cudaStreamDestroy(handle);
    cudaGetLastError();
  }

  void begin_capture() const { succeed(cudaStreamBeginCapture(handle, cudaStreamCaptureModeGlobal)); }

  /// Ends the capture and, if that succeeds, launches the graph `times` times.
  cudaError_t end_capture_and_replay(int times) const {
    cudaGraph_t graph = nullptr;
    if (const cudaError_t error = cudaStreamEndCapture(handle, &graph)) return error;
    cudaGraphExec_t executable = nullptr;
    succeed(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    succeed(cudaGraphDestroy(graph));
    for (int i = 0; i < times; ++i) succeed(cudaGraphLaunch(executable, handle));
    succeed(cudaStreamSynchronize(handle));
    return cudaGraphExecDestroy(executable);
  }

  cudaStream_t handle = nullptr;
};

TEST_CASE("Copies and fills honour pitches and the ends of allocations", "[emulator][hardware]") {
  const Buffer<char> grid(12);
  succeed(cudaMemset2DAsync(grid.data + 1, 4, 9, 2, 3, nullptr));
  const char corner[] = {1, 2};
  succeed(cudaMemcpy2D(grid.data + 3, 4, corner, 1, 1, 2, cudaMemcpyHostToDevice));
  CHECK(grid.read() == std::vector<char>{0, 9, 9, 1, 0, 9, 9, 2, 0, 9, 9, 0});
  CHECK(cudaMemset(grid.data, 0, 1 << 30) == cudaErrorInvalidValue);
  CHECK(cudaFree(grid.data + 1) == cudaErrorInvalidValue);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("Device variables start with their initial values and can be set from the host",
          "[emulator][hardware]") {
  const auto symbol = [](const char* getter) {
    return reinterpret_cast<const void* (*)()>(plugin_symbol(getter))();
  };
  int value = 1000;
  succeed(cudaMemcpyToSymbol(symbol("factors_symbol"), &value, sizeof value, sizeof value));
  launch("use_symbols", {1, 4});
  succeed(cudaMemcpyFromSymbol(&value, symbol("total_symbol"), sizeof value));
  CHECK(value == 100 + 2 + 1000 + 5 + 7);
}

TEST_CASE("Fresh device and shared memory hold garbage", "[emulator]") {
  int* fresh = nullptr;
  succeed(cudaMalloc(reinterpret_cast<void**>(&fresh), 64 * sizeof(int)));
  CHECK(reinterpret_cast<uintptr_t>(fresh) % 256 == 0);
  CHECK(std::count(fresh, fresh + 64, 0) == 0);
  std::fill_n(fresh, 64, 0);
  launch("read_fresh_shared", {1, 64, 256}, fresh);
  CHECK(std::count(fresh, fresh + 64, 0) == 0);
  succeed(cudaFree(fresh));
}

TEST_CASE("Kernels may touch only live allocations and registered host memory", "[emulator]") {
  const auto fault_at = [](void* pointer) {
    launch("touch", {1, 1}, pointer, size_t{0});
    return take_fault().kind;
  };
  void* empty = nullptr;
  succeed(cudaMalloc(&empty, 0));
  CHECK(fault_at(empty) == WARPSIFT_EMULATOR_OUT_OF_BOUNDS);
  succeed(cudaFree(empty));

  void* freed = nullptr;
  succeed(cudaMalloc(&freed, 100));
  succeed(cudaFree(freed));
  CHECK(fault_at(freed) == WARPSIFT_EMULATOR_OUT_OF_BOUNDS);

  char host = 4;
  succeed(cudaHostRegister(&host, 1, cudaHostRegisterDefault));
  CHECK(fault_at(&host) == WARPSIFT_EMULATOR_NO_FAULT);
  succeed(cudaHostUnregister(&host));
  CHECK(fault_at(&host) == WARPSIFT_EMULATOR_OUT_OF_BOUNDS);
  CHECK(host == 5);
}

TEST_CASE("A huge allocation can be filled and indexed past 2^32", "[emulator][hardware]") {
  constexpr size_t bytes = size_t{9} << 30;
  char* huge = nullptr;
  succeed(cudaMalloc(reinterpret_cast<void**>(&huge), bytes));
  succeed(cudaMemset(huge + 1, 7, bytes - 1));
  launch("touch", {1, 1}, huge, bytes / 2 + 1);
  std::vector<char> middle(3);
  succeed(cudaMemcpy(middle.data(), huge + bytes / 2, 3, cudaMemcpyDeviceToHost));
  CHECK(middle == std::vector<char>{7, 8, 7});
  succeed(cudaFree(huge));
  CHECK(cudaMalloc(reinterpret_cast<void**>(&huge), size_t{1} << 40) == cudaErrorMemoryAllocation);
  cudaGetLastError();
}

TEST_CASE("A fault fails every later call until it is taken", "[emulator]") {
  const Buffer<int> value(1);
  launch("add", {1, 2}, value.data, 1);
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  CHECK(cudaGetLastError() == cudaErrorIllegalAddress);
  CHECK(cudaMemset(value.data, 0, 4) == cudaErrorIllegalAddress);
  CHECK(take_fault().kind == WARPSIFT_EMULATOR_OUT_OF_BOUNDS);
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(take_fault().kind == WARPSIFT_EMULATOR_NO_FAULT);
}

TEST_CASE("A launch beyond the limits of an H100 is refused", "[emulator][hardware]") {
  const Buffer<int> values(1024);
  const void* kernel = plugin_symbol("read_fresh_shared");
  const auto runs = [&](Shape shape) { return try_launch(kernel, shape, values.data) == cudaSuccess; };
  CHECK(runs({1, 1024, 48 << 10}));
  CHECK_FALSE(runs({1, 1025, 48 << 10}));
  CHECK_FALSE(runs({0, 1, 4}));
  CHECK_FALSE(runs({{1, 65536}, 1, 4}));
  CHECK_FALSE(runs({1, {1, 1, 65}, 4}));
  CHECK_FALSE(runs({1, 1, (48 << 10) + 1}));
  CHECK(try_launch(plugin_symbol("bounded"), {1, 64}) == cudaSuccess);
  CHECK(try_launch(plugin_symbol("bounded"), {1, 65}) != cudaSuccess);

  succeed(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 << 10));
  CHECK(runs({1, 1, 227 << 10}));
  const auto occupancy = [&](int threads, size_t shared_bytes) {
    int blocks = 0;
    succeed(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
    return blocks;
  };
  CHECK(occupancy(32, 0) == 32);
  CHECK(occupancy(1024, 0) == 2);
  CHECK(occupancy(32, 57 << 10) == 3);
  CHECK(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 228 << 10) ==
        cudaErrorInvalidValue);
  cudaGetLastError();
}

TEST_CASE("A graph runs nothing at capture, and replays the arguments that it had then",
          "[emulator][hardware]") {
  const int replays = GENERATE(0, 3);
  Buffer<int> values(std::vector{10, 10});
  const Stream stream;
  int amount = 5;
  void* arguments[] = {&values.data, &amount};
  stream.begin_capture();
  succeed(cudaMemsetAsync(values.data + 1, 0, sizeof(int), stream.handle));
  succeed(cudaLaunchKernel(plugin_symbol("add"), 1, 2, arguments, 0, stream.handle));
  amount = 1000;
  succeed(stream.end_capture_and_replay(replays));
  CHECK(values.read() == (replays == 0 ? std::vector{10, 10} : std::vector{25, 5}));
}

TEST_CASE("A call that a graph cannot hold fails, and spoils the capture", "[emulator][hardware]") {
  const Buffer<int> value(1);
  const Stream stream;
  const void* add = plugin_symbol("add");
  succeed(try_launch(add, {1, 1}, value.data, 0));
  stream.begin_capture();
  void* pointer = nullptr;
  int host = 0;
  SECTION("waiting for the stream") {
    CHECK(cudaStreamSynchronize(stream.handle) == cudaErrorStreamCaptureUnsupported);
  }
  SECTION("waiting for the device") { CHECK(cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported); }
  SECTION("allocating") { CHECK(cudaMalloc(&pointer, 4) == cudaErrorStreamCaptureUnsupported); }
  SECTION("a blocking copy") {
    CHECK(cudaMemcpy(&host, value.data, 4, cudaMemcpyDeviceToHost) == cudaErrorStreamCaptureImplicit);
  }
  SECTION("the legacy stream") {
    CHECK(try_launch(add, {1, 1}, value.data, 1) == cudaErrorStreamCaptureImplicit);
  }
  CHECK(try_launch(add, {1, 1, 0, stream.handle}, value.data, 1) == cudaErrorStreamCaptureInvalidated);
  CHECK(stream.end_capture_and_replay(1) == cudaErrorStreamCaptureInvalidated);
  CHECK(value.read()[0] == 0);
}

TEST_CASE("Work on the legacy stream escapes the capture of a non-blocking stream", "[emulator][hardware]") {
  const Buffer<int> value(1);
  const Stream stream(cudaStreamNonBlocking);
  launch("add", {1, 1}, value.data, 0);
  stream.begin_capture();
  launch("add", {1, 1}, value.data, 1);
  succeed(stream.end_capture_and_replay(3));
  CHECK(value.read()[0] == 1);
}

TEST_CASE("A stream that an event draws into a capture must be joined again", "[emulator][hardware]") {
  const bool join = GENERATE(true, false);
  const Buffer<int> value(1);
  const Stream stream;
  const Stream side;
  cudaEvent_t event = nullptr;
  succeed(cudaEventCreate(&event));
  stream.begin_capture();
  succeed(cudaEventRecord(event, stream.handle));
  succeed(cudaStreamWaitEvent(side.handle, event));
  launch("add", {1, 1, 0, side.handle}, value.data, 1);
  succeed(cudaEventRecord(event, side.handle));
  if (join) succeed(cudaStreamWaitEvent(stream.handle, event));
  CHECK(stream.end_capture_and_replay(2) == (join ? cudaSuccess : cudaErrorStreamCaptureUnjoined));
  CHECK(value.read()[0] == (join ? 2 : 0));
  succeed(cudaEventDestroy(event));
}

TEST_CASE("Inspection gives the remedy for each kind of plugin that cannot run", "[emulator]") {
  const auto reason_for = [](const std::string& plugin) {
    plugin_symbol("minimal_kernel", plugin);
    const char* reason = warpsift_emulator_inspect(plugin_path(plugin).c_str());
    return TakenFault{.message = reason == nullptr ? "" : reason};
  };
  CHECK(reason_for("emulator_static_runtime").mentions("-cudart shared"));
  CHECK(reason_for("emulator_compressed").mentions("--no-compress"));
  CHECK(reason_for("emulator_without_ptx").mentions("code=compute_90"));

  plugin_symbol("add");
  CHECK(warpsift_emulator_inspect(plugin_path("emulator_kernels").c_str()) == nullptr);
  CHECK(warpsift_emulator_inspect("/proc/self/exe") == nullptr);  // It has no device code.
}

TEST_CASE("Launching a kernel that has no PTX is unsupported, never a pass", "[emulator]") {
  const void* kernel =
      reinterpret_cast<const void* (*)()>(plugin_symbol("minimal_kernel", "emulator_without_ptx"))();
  CHECK(try_launch(kernel, {1, 1}, nullptr) == cudaErrorNotSupported);
  CHECK(take_fault().kind == WARPSIFT_EMULATOR_UNSUPPORTED);
}

}  // namespace
}  // namespace warpsift::emulator::testing
