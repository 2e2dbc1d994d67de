// Reads one tensor from a file that NumPy, torch or safetensors wrote.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/tensor.hpp"

namespace warpsift {

/// Which tensor to take from a file, and in what form.
struct TensorChoice {
  /// Picks one of several tensors. If it is empty, the file's only tensor or the one named "logits" is taken.
  std::string name;
  /// Rounds the elements to float32, float16 or bfloat16. A float64 tensor is refused without it.
  std::optional<DType> dtype;
  /// A larger tensor is refused before any of it is read.
  int64_t most_elements = int64_t{1} << 28;
};

/// A dense float32, float16 or bfloat16 matrix. All dimensions of the saved tensor but the last are merged.
struct LoadedTensor {
  Layout layout;
  std::vector<std::byte> elements;

  Tensor view() { return {layout, elements.data()}; }
};

/// Reads a .npy, .npz, .pt or .safetensors file, which it recognises by its content. It runs no code from the
/// file. Errors are InputErrors that name the file, the field and the cause.
LoadedTensor read_tensor_file(const std::filesystem::path& file, const TensorChoice& choice);

}  // namespace warpsift
