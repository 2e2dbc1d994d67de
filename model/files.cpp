#include "model/files.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

#include "model/errors.hpp"

namespace warpsift {

namespace fs = std::filesystem;

std::string read_file(const fs::path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  if (error) throw InputError(fmt::format("{}: {}", file.string(), error.message()));
  if (size > largest_file)
    throw InputError(fmt::format("{}: larger than {} MiB", file.string(), largest_file >> 20));

  std::string content(size, '\0');
  std::ifstream stream(file, std::ios::binary);
  if (!stream.read(content.data(), static_cast<std::streamsize>(size))) {
    throw InputError(fmt::format("{}: {}", file.string(), std::strerror(errno)));
  }
  return content;
}

void write_file(const fs::path& file, std::string_view content) {
  std::error_code error;
  if (file.has_parent_path()) fs::create_directories(file.parent_path(), error);

  // A random name, since other machines may write the same file in a shared folder.
  const fs::path draft = fs::path(file).concat(fmt::format(".{:08x}.part", std::random_device()()));
  if (!error) {
    std::ofstream stream(draft, std::ios::binary);
    stream << content;
    stream.close();
    if (!stream) error.assign(errno, std::generic_category());
  }
  if (!error) fs::rename(draft, file, error);
  if (error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    throw CannotRun(fmt::format("cannot write {}: {}", file.string(), error.message()));
  }
}

}  // namespace warpsift
