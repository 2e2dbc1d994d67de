// Tests tagged [hardware] use only the CUDA runtime API, so they also run against a real runtime and GPU.
#pragma once

#include <cuda_runtime_api.h>
#include <catch2/catch.hpp>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "emulator/control.h"

// A real runtime lacks these, and the program must still load.
#pragma weak warpsift_emulator_configure
#pragma weak warpsift_emulator_count_branches
#pragma weak warpsift_emulator_detect_races
#pragma weak warpsift_emulator_expect_copies
#pragma weak warpsift_emulator_inspect
#pragma weak warpsift_emulator_keep_first_writes
#pragma weak warpsift_emulator_record_comparisons
#pragma weak warpsift_emulator_take_collision
#pragma weak warpsift_emulator_take_comparisons
#pragma weak warpsift_emulator_take_fault

namespace warpsift::emulator::testing {

/// Throws if a runtime call failed, with the emulator's message if there is one.
void succeed(cudaError_t error);

/// Device memory that starts as a copy of a vector.
template <class T>
class Buffer {
 public:
  explicit Buffer(const std::vector<T>& values) : size_(values.size()) {
    succeed(cudaMalloc(reinterpret_cast<void**>(&data), size_ * sizeof(T)));
    succeed(cudaMemcpy(data, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
    succeed(cudaDeviceSynchronize());
  }
  explicit Buffer(size_t zeros) : Buffer(std::vector<T>(zeros)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { cudaFree(data); }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    succeed(cudaDeviceSynchronize());
    succeed(cudaMemcpy(values.data(), data, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  T* data = nullptr;

 private:
  size_t size_;
};

/// The path of a plugin in plugins/.
std::string plugin_path(const std::string& name);

/// Loads a plugin and finds a symbol in it.
void* plugin_symbol(const char* name, const std::string& plugin = "emulator_kernels");

struct Shape {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

/// Launches a kernel and returns the launch's own result.
template <class... Arguments>
cudaError_t try_launch(const void* kernel, Shape shape, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  const cudaError_t error =
      cudaLaunchKernel(kernel, shape.grid, shape.block, pointers, shape.shared_bytes, shape.stream);
  if (error != cudaSuccess) cudaGetLastError();
  return error;
}

/// Launches a kernel of the test plugin.
template <class... Arguments>
void launch(const char* kernel, Shape shape, Arguments... arguments) {
  succeed(try_launch(plugin_symbol(kernel), shape, arguments...));
}

/// A kernel `test(u64 data)` for compute_90, loaded from the text of its body.
class PtxKernel {
 public:
  explicit PtxKernel(const std::string& body, const std::string& directives = "");
  PtxKernel(const PtxKernel&) = delete;
  PtxKernel& operator=(const PtxKernel&) = delete;
  ~PtxKernel();

  cudaKernel_t handle = nullptr;

 private:
  cudaLibrary_t library_ = nullptr;
};

struct TakenFault {
  warpsift_emulator_fault kind;
  std::string message;

  bool mentions(const std::string& text) const { return message.find(text) != std::string::npos; }
};

TakenFault take_fault();

/// Under eight schedules, `run(1, seed)` must raise this fault and its twin `run(0, seed)` none.
template <class Run>
void check_twins(warpsift_emulator_fault kind, const char* words, Run run) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const TakenFault correct = run(0, seed);
    const TakenFault broken = run(1, seed);
    CAPTURE(seed, correct.message, broken.message);
    CHECK(correct.kind == WARPSIFT_EMULATOR_NO_FAULT);
    CHECK(broken.kind == kind);
    CHECK(broken.mentions(words));
  }
}

}  // namespace warpsift::emulator::testing
