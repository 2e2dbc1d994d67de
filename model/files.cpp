#include "model/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>

#include "model/errors.hpp"

namespace warpsift {

namespace fs = std::filesystem;

constexpr std::string_view draft_ending = ".warpsift-part";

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
  const fs::path draft =
      fs::path(file).concat(fmt::format(".{:08x}{}", std::random_device()(), draft_ending));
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

void remove_stale_drafts(const fs::path& folder) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code gone;
  for (auto item = fs::recursive_directory_iterator(folder, gone); item != fs::end(item);
       item.increment(gone)) {
    if (item->path().extension() == draft_ending && item->last_write_time(gone) < long_ago)
      fs::remove(item->path(), gone);
  }
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator(folder, missing)) {
    const std::string name = file.filename();
    if (name.ends_with(ending) && !name.starts_with('.')) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

std::filesystem::path repository_root(std::filesystem::path folder) {
  std::error_code unreadable;
  for (; !folder.empty(); folder = folder.parent_path()) {
    if (exists(folder / ".git", unreadable)) return folder;
    if (folder == folder.root_path()) break;
  }
  return {};
}

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace warpsift
