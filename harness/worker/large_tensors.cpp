#include "harness/worker/large_tensors.hpp"

#include <algorithm>
#include <span>

#include "generators/matrix_fill.hpp"

namespace warpsift {

/// The fat binary that the build makes from kernels.cu.
extern "C" const unsigned long long warpsift_worker_kernels[];

namespace {

/// The last word may reach into the guard band, which holds no poison.
uint64_t words_in(const Call::Argument& argument) { return (argument.bytes + 3) / 4; }

}  // namespace

bool LargeTensors::is_worth_a_launch(const Call::Argument& argument) {
  if (argument.on_host || argument.far || argument.bytes < large_tensor_bytes) return false;
  if (argument.role == Role::input) return true;
  // Poison stays in the gaps and padding rows of an output, and is a common value of a single byte.
  const Layout& layout = argument.layout;
  return argument.role == Role::output && !layout.has_gaps() && argument.rows.written >= layout.shape[0] &&
         size_of(layout.dtype) > 1;
}

bool LargeTensors::has_kernels() {
  if (tried_) return loaded_;
  tried_ = true;
  // The runtime can load code only from CUDA 12.8 on, so this asks the driver.
  const Library driver("libcuda.so.1");
  launch_ = driver.get<decltype(cuLaunchKernel)>("cuLaunchKernel");
  CUmodule module = nullptr;
  const auto load = driver.get<decltype(cuModuleLoadData)>("cuModuleLoadData");
  const auto get = [&](CUfunction& kernel, const char* name) {
    return driver.get<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&kernel, module, name) ==
           CUDA_SUCCESS;
  };
  if (load(&module, warpsift_worker_kernels) != CUDA_SUCCESS || !get(fill_rows_, "fill_rows") ||
      !get(find_change_, "find_change") || !get(find_poison_, "find_poison"))
    return false;
  pinned_flags_ = pin(runtime_, &flags_, sizeof flags_);
  runtime_.require(runtime_.cudaHostGetDevicePointer(&flags_on_device_, &flags_, 0));
  loaded_ = true;
  return true;
}

template <class... Parameters>
cudaError_t LargeTensors::launch(CUfunction kernel, uint64_t width, unsigned height,
                                 Parameters... parameters) const {
  constexpr unsigned threads = 256;
  std::array<void*, sizeof...(parameters)> addresses{&parameters...};
  const auto blocks = static_cast<unsigned>((width + threads - 1) / threads);
  // The driver and the runtime give an error the same number.
  return static_cast<cudaError_t>(
      launch_(kernel, blocks, height, 1, threads, 1, 1, 0, stream_, addresses.data(), nullptr));
}

void LargeTensors::fill(const Call::Argument& argument, std::byte* image) {
  const std::span<const std::byte> layers = std::as_bytes(std::span(argument.matrix_fill->layers));
  if (layers.size() > layers_.bytes()) layers_.replace(runtime_, 2 * layers.size());
  runtime_.require(runtime_.cudaMemcpyAsync(layers_.data(), layers.data(), layers.size(),
                                            cudaMemcpyHostToDevice, stream_));

  const Layout& layout = argument.layout;
  std::byte* const storage = image + argument.start;
  if (layout.has_gaps())
    runtime_.require(runtime_.cudaMemsetAsync(storage, static_cast<int>(guard), argument.bytes, stream_));
  runtime_.require(launch(fill_rows_, layout.shape[1], layout.shape[0], Tensor(layout, storage).address(),
                          layout.dtype, layout.strides[0], static_cast<uint32_t>(layout.shape[1]),
                          layers_.data(), argument.matrix_fill->layers_per_row));
}

void LargeTensors::keep_inputs(const Call& call, const std::byte* image) {
  if (std::ranges::none_of(call.arguments(), is_worth_a_launch) || !has_kernels()) return;
  const auto kept_bytes = [this](const Call::Argument& argument) {
    return argument.role == Role::input && inspects(argument) ? 4 * words_in(argument) : 0;
  };
  std::size_t bytes = 0;
  for (const Call::Argument& argument : call.arguments()) bytes += kept_bytes(argument);
  if (bytes > copies_.bytes()) copies_.replace(runtime_, bytes + bytes / 2);

  std::byte* copy = copies_.data();
  for (const Call::Argument& argument : call.arguments()) {
    if (kept_bytes(argument) == 0) continue;
    runtime_.require(runtime_.cudaMemcpyAsync(copy, image + argument.start, kept_bytes(argument),
                                              cudaMemcpyDeviceToDevice, stream_));
    copy += kept_bytes(argument);
  }
}

cudaError_t LargeTensors::inspect(const Call& call, const std::byte* image) {
  constexpr uint32_t poisoned = std::to_integer<uint32_t>(poison) * 0x01010101;
  const std::byte* copy = copies_.data();
  cudaError_t status = cudaSuccess;
  for (std::size_t i = 0; i < call.arguments().size() && status == cudaSuccess; ++i) {
    const Call::Argument& argument = call.arguments()[i];
    argument.found_clean = false;
    if (!inspects(argument)) continue;
    const std::byte* const words = image + argument.start;
    const uint64_t count = words_in(argument);
    flags_.at(i) = 0;
    uint32_t* const flag = static_cast<uint32_t*>(flags_on_device_) + i;
    if (argument.role == Role::input) {
      status = launch(find_change_, count, 1, words, copy, count, flag);
      copy += 4 * count;
    } else {
      status =
          launch(find_poison_, count, 1, words, count, poisoned, size_of(argument.layout.dtype) == 2, flag);
    }
  }
  return status;
}

void LargeTensors::mark_clean(const Call& call) const {
  for (std::size_t i = 0; i < call.arguments().size(); ++i)
    call.arguments()[i].found_clean = inspects(call.arguments()[i]) && flags_[i] == 0;
}

}  // namespace warpsift
