#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace warpsift {

/// One key of warpsift.toml, in the form in which the flag of that name would be given.
struct FileSetting {
  enum class Kind { word, toggle, list };

  std::string table;  ///< The subcommand that it is for, or empty for all that have the flag.
  std::string key;
  Kind kind = Kind::word;
  std::vector<std::string> values;
  std::string place;  ///< The file, line and key, for error messages.
};

inline constexpr const char* usual_settings_file = "warpsift.toml";

/// The nearest folder that holds warpsift.toml, from the working folder up to the root of its repository. It
/// is a relative path, which is empty for the working folder itself.
std::optional<std::filesystem::path> find_project();

/// Makes the paths in a setting, which are relative to `project`, relative to the working folder.
void rebase_paths(FileSetting& setting, const std::filesystem::path& project);

/// Reads the keys of a settings file, and returns those inside tables first. `[contract]` is read as a list
/// of KEY=VALUE. Throws InputError.
std::vector<FileSetting> read_settings_file(const std::filesystem::path& file);

}  // namespace warpsift
