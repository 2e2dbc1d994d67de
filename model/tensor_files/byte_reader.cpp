#include "model/tensor_files/byte_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "model/errors.hpp"

namespace warpsift::tensor_files {
namespace {

constexpr uint64_t chunk_bytes = 1 << 20;

uint64_t size_of_file(const std::filesystem::path& file) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(file, error);
  if (error) refuse(file.string(), error.message());
  return size;
}

}  // namespace

void refuse(std::string_view source, std::string_view cause) {
  throw InputError(fmt::format("{}: {}", source, cause));
}

void ByteReader::consume(uint64_t count) {
  if (count > left_) refuse(name_, "is cut off");
  left_ -= count;
}

std::string ByteReader::read(uint64_t count) {
  consume(count);
  // An archive may overstate the size of a member, so memory is taken only as bytes arrive.
  std::string bytes;
  while (bytes.size() < count) {
    const std::size_t done = bytes.size();
    bytes.resize(std::min(count, done + chunk_bytes));
    read_exactly(bytes.data() + done, bytes.size() - done);
  }
  return bytes;
}

void ByteReader::skip(uint64_t count) {
  consume(count);
  if (count > 0) skip_exactly(count);
}

void ByteReader::skip_exactly(uint64_t count) {
  std::string dropped(std::min(count, chunk_bytes), '\0');
  for (uint64_t done = 0; done < count; done += dropped.size())
    read_exactly(dropped.data(), std::min<uint64_t>(count - done, dropped.size()));
}

FileReader::FileReader(const std::filesystem::path& file)
    : ByteReader(file.string(), size_of_file(file)), stream_(file, std::ios::binary) {
  if (!stream_) refuse(name(), std::strerror(errno));
}

void FileReader::read_exactly(char* bytes, std::size_t count) {
  if (!stream_.read(bytes, static_cast<std::streamsize>(count)))
    refuse(name(), stream_.eof() ? "is cut off" : std::strerror(errno));
}

void FileReader::skip_exactly(uint64_t count) {
  stream_.seekg(static_cast<std::streamoff>(count), std::ios::cur);
}

}  // namespace warpsift::tensor_files
