#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpsift {

/// One key of warpsift.toml, as the flag of that name would be given.
struct FileSetting {
  enum class Kind { word, toggle, list };

  std::string table;  ///< The subcommand that it is for; empty if it is for all that have the flag.
  std::string key;
  Kind kind = Kind::word;
  std::vector<std::string> values;
  std::string place;  ///< The file, line and key, to open a complaint.
};

/// The keys of a settings file, those of tables first. `[contract]` is read as a list of KEY=VALUE. Throws
/// InputError.
std::vector<FileSetting> read_settings_file(const std::filesystem::path& file);

}  // namespace warpsift
