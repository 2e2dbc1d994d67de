#include "model/tensor_files/tensor_file.hpp"

#include <algorithm>

#include "model/tensor_files/formats.hpp"

namespace warpsift {

LoadedTensor read_tensor_file(const std::filesystem::path& file, const TensorChoice& choice) {
  using namespace tensor_files;
  FileReader sample(file);
  const std::string start = sample.read(std::min<uint64_t>(sample.left(), 32));

  // A .safetensors file has no magic number. It starts with a length, whose bytes could be anything.
  const bool is_safetensors = start.size() > 8 && start.compare(4, 5, std::string_view("\0\0\0\0{", 5)) == 0;
  if (!is_safetensors && start.starts_with("PK")) {
    const ZipArchive archive(file);
    return is_torch_archive(archive) ? read_torch(archive, choice) : read_npz(archive, choice);
  }
  FileReader reader(file);
  if (start.starts_with(npy_magic)) return read_npy(reader, choice);
  if (!is_safetensors && start.starts_with('\x80')) {
    refuse(reader.name(),
           "is a bare pickle, as torch wrote before version 1.6; save the tensor again with torch.save");
  }
  return read_safetensors(reader, choice);
}

}  // namespace warpsift
