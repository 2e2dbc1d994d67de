// Keeps the two sides of `--baseline` from loading each other's code.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>

namespace warpsift {

/// One side has loaded code of the other side, so the comparison means nothing. It ends the run with exit 3.
struct WrongTree : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The source folders of the two sides, as one of them sees them. One may lie inside the other. A side that
/// is an installed library has an empty path.
struct SourceTrees {
  std::string target;  ///< This side, as the user named it.
  std::filesystem::path own;
  std::filesystem::path other;

  /// Whether a shared library that this side has loaded is the other side's.
  bool is_foreign_library(const std::filesystem::path& file) const;
  /// Throws WrongTree for a file of the other side.
  [[noreturn]] void refuse(const std::filesystem::path& file) const;
};

/// The trees of `target` and of the target that it is compared with. There are none if `target` is bundled,
/// if the other has no folder of its own, or if both lie in the same one.
std::optional<SourceTrees> source_trees_of(const std::string& target, const std::string& other);

}  // namespace warpsift
