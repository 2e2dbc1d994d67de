#include "harness/supervisor/target/installation.hpp"

#include <algorithm>

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// The sorted names in a folder, without their extensions and without those that begin with an underscore.
std::vector<std::string> stems_in(const fs::path& folder) {
  std::vector<std::string> stems;
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, missing)) {
    if (std::string stem = file.path().stem(); !stem.starts_with('_')) stems.push_back(std::move(stem));
  }
  std::ranges::sort(stems);
  return stems;
}

}  // namespace

fs::path install_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }
fs::path lib_folder() { return install_prefix() / "lib/warpsift"; }
fs::path share_folder() { return install_prefix() / "share/warpsift"; }

std::vector<std::string> built_faults() { return stems_in(lib_folder() / "faults"); }
std::vector<std::string> adapted_libraries() { return stems_in(share_folder() / "python/warpsift/adapters"); }

}  // namespace warpsift
