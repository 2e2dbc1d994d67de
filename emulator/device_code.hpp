// Finds and reads the fat binaries in which nvcc embeds device code. The emulator takes its PTX from them,
// and a worker on a GPU learns from them which architecture a plugin was compiled for.
#pragma once

#include <elf.h>
#include <fatbinary_section.h>
#include <link.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warpsift::device_code {

/// The PTX or the machine code of one translation unit for one architecture.
struct Image {
  bool is_ptx = false;
  uint32_t architecture = 0;  ///< 90 for compute_90 and for sm_90.
  bool specific = false;      ///< Its target ends in "a", as sm_90a does, so no other architecture runs it.
  bool compressed = false;
  std::string_view bytes;

  /// Whether a GPU can run it. PTX runs on later GPUs, and machine code on later ones of its generation.
  bool runs_on(uint32_t gpu) const {
    if (specific) return gpu == architecture;
    return gpu >= architecture && (is_ptx || gpu / 10 == architecture / 10);
  }
};

/// A fat binary of a loaded library.
struct LoadedUnit {
  std::string library;
  const void* wrapper;  ///< What nvcc's start-up code passes to __cudaRegisterFatBinary.
};

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
T read_at(std::istream& file, uint64_t offset) {
  T value{};
  file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// Whether the fat binary comes from whole-program compilation, and not from linking with -rdc.
inline bool is_whole_program(const void* wrapper) {
  const auto& outer = *static_cast<const __fatBinC_Wrapper_t*>(wrapper);
  return outer.magic == FATBINC_MAGIC && outer.version == FATBINC_VERSION;
}

/// The images of a fat binary. There are none if it was linked with -rdc or its format is unknown.
inline std::vector<Image> images_of(const void* wrapper) {
  struct ContainerHeader {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t bytes;
  };
  struct ImageHeader {
    uint16_t kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t compressed_bytes;  // Zero if it is stored as it is.
    uint32_t options_offset;
    uint32_t code_version;
    uint32_t architecture;
    uint64_t name;
    uint64_t flags;
  };
  constexpr uint32_t container_magic = 0xba55ed50;
  constexpr uint16_t ptx_kind = 1;
  constexpr uint16_t machine_code_kind = 2;
  constexpr uint64_t specific_flag = 1 << 20;

  if (!is_whole_program(wrapper)) return {};
  const auto* at = reinterpret_cast<const char*>(static_cast<const __fatBinC_Wrapper_t*>(wrapper)->data);
  const auto container = read_at<ContainerHeader>(at);
  if (container.magic != container_magic) return {};

  std::vector<Image> images;
  at += container.header_bytes;
  for (const char* const end = at + container.bytes; at + sizeof(ImageHeader) <= end;) {
    const auto header = read_at<ImageHeader>(at);
    if (header.header_bytes < sizeof header) break;
    if (header.kind == ptx_kind || header.kind == machine_code_kind) {
      images.push_back({.is_ptx = header.kind == ptx_kind,
                        .architecture = header.architecture,
                        .specific = (header.flags & specific_flag) != 0,
                        .compressed = header.compressed_bytes != 0,
                        .bytes = {at + header.header_bytes, header.bytes}});
    }
    at += header.header_bytes + header.bytes;
  }
  return images;
}

/// The newest of the PTX images, or of the images of machine code, that a GPU can run.
inline std::optional<Image> newest_for(uint32_t gpu, bool ptx, std::span<const Image> images) {
  const auto rank = [](const Image& image) { return std::pair(image.architecture, image.specific); };
  std::optional<Image> newest;
  for (const Image& image : images) {
    if (image.is_ptx == ptx && image.runs_on(gpu) && (!newest || rank(image) > rank(*newest))) newest = image;
  }
  return newest;
}

/// Whether an image can be read and holds a kernel. nvcc also emits images for files with only host code.
inline bool has_kernels(const Image& image) {
  return !image.compressed && image.bytes.find(image.is_ptx ? ".entry" : ".text.") != std::string_view::npos;
}

/// The architecture whose `__CUDA_ARCH__` branches an image holds. Machine code may come from older PTX, and
/// then a note in it says so.
inline uint32_t compiled_for(const Image& image) {
  // The section .note.nv.cuinfo has its type (1000), its owner, a 16-bit version and then the architecture.
  constexpr std::string_view note_start{"\xe8\x03\0\0NVIDIA Corp\0", 16};
  if (image.is_ptx || image.compressed) return image.architecture;
  const size_t note = image.bytes.find(note_start);
  if (note == std::string_view::npos || note + note_start.size() + 4 > image.bytes.size())
    return image.architecture;
  return read_at<uint16_t>(image.bytes.data() + note + note_start.size() + 2);
}

/// The header of a section of the ELF file at `path`.
inline std::optional<Elf64_Shdr> find_section(const char* path, std::string_view wanted) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const uint64_t names = section(header.e_shstrndx).sh_offset;
  for (uint64_t index = 0; index < header.e_shnum && file; ++index) {
    const Elf64_Shdr candidate = section(index);
    std::string name;
    std::getline(file.seekg(static_cast<std::streamoff>(names + candidate.sh_name)), name, '\0');
    if (name == wanted) return candidate;
  }
  return std::nullopt;
}

/// The fat binaries of every library in this process, even of one whose initialisers have not yet run.
inline std::vector<LoadedUnit> loaded_units() {
  const auto visit = [](dl_phdr_info* library, size_t, void* units) {
    const std::optional<Elf64_Shdr> section = find_section(library->dlpi_name, FATBIN_CONTROL_SECTION_NAME);
    // The file may have been rebuilt since it was loaded.
    const auto maps_section = [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && segment.p_vaddr <= section->sh_addr &&
             section->sh_addr + section->sh_size <= segment.p_vaddr + segment.p_memsz;
    };
    if (!section || std::ranges::none_of(std::span(library->dlpi_phdr, library->dlpi_phnum), maps_section))
      return 0;
    const auto* first = reinterpret_cast<const __fatBinC_Wrapper_t*>(library->dlpi_addr + section->sh_addr);
    for (const __fatBinC_Wrapper_t& wrapper : std::span(first, section->sh_size / sizeof *first))
      static_cast<std::vector<LoadedUnit>*>(units)->push_back({library->dlpi_name, &wrapper});
    return 0;
  };
  std::vector<LoadedUnit> units;
  dl_iterate_phdr(visit, &units);
  return units;
}

/// The oldest architecture among the images that a GPU runs from these units. As the driver does, it prefers
/// machine code to PTX.
inline uint32_t oldest_code_on(uint32_t gpu, std::span<const LoadedUnit> units) {
  uint32_t oldest = gpu;
  for (const LoadedUnit& unit : units) {
    const std::vector<Image> images = images_of(unit.wrapper);
    std::optional<Image> chosen = newest_for(gpu, false, images);
    if (!chosen) chosen = newest_for(gpu, true, images);
    if (chosen && (chosen->compressed || has_kernels(*chosen)))
      oldest = std::min(oldest, compiled_for(*chosen));
  }
  return oldest;
}

/// Names a GPU's architecture, and that of the oldest code that it runs if that is another.
inline std::string architecture_name(uint32_t gpu, uint32_t oldest_code) {
  const std::string name = "sm_" + std::to_string(gpu);
  return oldest_code < gpu ? name + " with code compiled for sm_" + std::to_string(oldest_code) : name;
}

}  // namespace warpsift::device_code
