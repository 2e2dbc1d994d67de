#include "emulator/runtime/fatbin.hpp"

#include <elf.h>
#include <fatbinary_section.h>

#include <cstdint>
#include <cstring>
#include <fstream>

#include "emulator/machine/fault.hpp"
#include "emulator/runtime/device.hpp"

namespace warpsift::emulator {
namespace {

struct ContainerHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t bytes;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t bytes;
  uint32_t compressed_bytes;  // Zero if it is stored as it is.
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t architecture;
};

constexpr uint32_t container_magic = 0xba55ed50;
constexpr uint16_t ptx_entry = 1;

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

}  // namespace

std::string_view ptx_of(const void* wrapper) {
  const auto& outer = *static_cast<const __fatBinC_Wrapper_t*>(wrapper);
  if (outer.magic != FATBINC_MAGIC || outer.version != FATBINC_VERSION) {
    unsupported("its device code was linked from several units; build it without -rdc");
  }
  const auto* start = reinterpret_cast<const char*>(outer.data);
  const auto container = read_at<ContainerHeader>(start);
  if (container.magic != container_magic)
    unsupported("its device code is in an unknown format; run it on a GPU");

  EntryHeader best{};
  const char* text = nullptr;
  const char* const end = start + container.header_bytes + container.bytes;
  for (const char* at = start + container.header_bytes; at + sizeof(EntryHeader) <= end;) {
    const auto entry = read_at<EntryHeader>(at);
    if (entry.header_bytes < sizeof entry) break;
    if (entry.kind == ptx_entry && entry.architecture <= h100::architecture &&
        entry.architecture > best.architecture) {
      best = entry;
      text = at + entry.header_bytes;
    }
    at += entry.header_bytes + entry.bytes;
  }
  if (text == nullptr) {
    unsupported(
        "it embeds no PTX for compute_90 or older; compile it with -gencode=arch=compute_80,code=compute_80");
  }
  if (best.compressed_bytes != 0) unsupported("its PTX is compressed; compile it with nvcc --no-compress");
  return {text, strnlen(text, best.bytes)};
}

bool has_device_code(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(file, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const uint64_t names = section(header.e_shstrndx).sh_offset;
  for (uint64_t index = 0; index < header.e_shnum && file; ++index) {
    std::string name;
    const uint64_t offset = names + section(index).sh_name;
    std::getline(file.seekg(static_cast<std::streamoff>(offset)), name, '\0');
    if (name == FATBIN_DATA_SECTION_NAME) return true;
  }
  return false;
}

}  // namespace warpsift::emulator
