// The steps that all file formats share: choosing a tensor, checking its description and loading its
// elements.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "model/tensor_files/byte_reader.hpp"
#include "model/tensor_files/tensor_file.hpp"

namespace warpsift::tensor_files {

/// A tensor as its file describes it. Nothing in it has been checked.
struct StoredTensor {
  enum class Order { row_major, column_major, strided };

  std::string source;  ///< What error messages call it.
  Layout layout;       ///< Its strides and offset count only if the order is `strided`.
  Order order = Order::row_major;
  bool big_endian = false;
};

/// Loads a tensor whose storage is the next `bytes` bytes of `reader`, and leaves the reader at their end.
LoadedTensor load_elements(StoredTensor stored, ByteReader& reader, uint64_t bytes,
                           const TensorChoice& choice);

/// The one of a file's tensors that `choice` asks for.
std::string chosen_name(std::span<const std::string_view> names, const TensorChoice& choice,
                        std::string_view source);

/// The dtype that a format calls `name`. `source` names the field that holds it.
DType dtype_named(std::string_view name, const std::map<std::string_view, DType>& known,
                  std::string_view source);

/// Reads a little-endian length of `width` bytes, and the header of that length which follows it.
std::string read_header(ByteReader& reader, std::size_t width);

}  // namespace warpsift::tensor_files
