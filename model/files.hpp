#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace warpsift {

/// The largest file that warpsift reads. It has room for a case that holds 2^28 float32 values in base64.
inline constexpr std::uintmax_t largest_file = std::uintmax_t{1536} << 20;

/// The bytes of a file, or an InputError that names it.
std::string read_file(const std::filesystem::path& file);

/// Makes the file's folder and replaces the file in one step, so that nobody ever sees half of it.
/// Throws CannotRun, and leaves an existing file as it was.
void write_file(const std::filesystem::path& file, std::string_view content);

/// Removes the temporary files under `folder` that `write_file` left behind in a killed process, if they are
/// over an hour old.
void remove_stale_drafts(const std::filesystem::path& folder);

/// The nearest folder that is `folder` or lies above it and is the root of a git repository; empty if there
/// is none. `folder` must be absolute or empty.
std::filesystem::path repository_root(std::filesystem::path folder);

/// Whether a path is `folder` or lies below it, going by their names alone. Nothing lies in an empty path.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

/// The sorted entries of a folder whose names end in `ending`, without hidden ones. A missing folder gives an
/// empty list.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view ending);

}  // namespace warpsift
