// One reader for each file format. Each parses the format's header and leaves the elements to
// `load_elements`.
#pragma once

#include <string_view>

#include "model/tensor_files/byte_reader.hpp"
#include "model/tensor_files/tensor_file.hpp"
#include "model/tensor_files/zip_archive.hpp"

namespace warpsift::tensor_files {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

LoadedTensor read_npy(ByteReader& reader, const TensorChoice& choice);
LoadedTensor read_npz(const ZipArchive& archive, const TensorChoice& choice);
LoadedTensor read_safetensors(ByteReader& reader, const TensorChoice& choice);

/// Whether torch.save wrote the archive.
bool is_torch_archive(const ZipArchive& archive);
LoadedTensor read_torch(const ZipArchive& archive, const TensorChoice& choice);

}  // namespace warpsift::tensor_files
