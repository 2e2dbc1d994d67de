#include "harness/supervisor/target/source_trees.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "harness/supervisor/target/installation.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// Whether a file belongs to a Python or conda environment that lies in `tree`.
bool is_in_environment(const fs::path& file, const fs::path& tree) {
  for (fs::path folder = file.parent_path(); folder != tree; folder = folder.parent_path()) {
    if (exists(folder / "pyvenv.cfg") || exists(folder / "conda-meta")) return true;
  }
  return false;
}

/// The folder of a target's file, or a library's checkout. It is empty for any other target.
fs::path folder_of(const std::string& target) {
  const std::optional<PathInTarget> part = path_in_target(target);
  if (!part) return {};
  std::string text = target.substr(part->start, part->length);
  // The shell leaves the tilde in `vllm@~/src` alone.
  if (const char* const home = std::getenv("HOME"); home != nullptr && text.starts_with("~/"))
    text.replace(0, 1, home);
  std::error_code missing;
  const fs::path path = fs::canonical(text, missing);
  return kind_of_target(target) == TargetKind::library ? path : path.parent_path();
}

}  // namespace

bool SourceTrees::is_foreign_library(const fs::path& file) const {
  const bool in_own = is_inside(file, own);
  if (!is_inside(file, other) || (in_own && is_inside(own, other))) return false;
  if (is_inside(file, lib_folder()) || is_in_environment(file, other)) return false;
  // A folder that holds this side's tree may also hold libraries that both sides share.
  return !is_inside(own, other) || exists(own / file.lexically_relative(other));
}

void SourceTrees::refuse(const fs::path& file) const {
  throw WrongTree(fmt::format(
      "{} loads {}, which belongs to the other side of the comparison ({}). Each side must load only its own "
      "code, or the change would be compared with itself",
      target, file.string(), other.string()));
}

std::optional<SourceTrees> source_trees_of(const std::string& target, const std::string& other) {
  if (kind_of_target(target) == TargetKind::bundled) return std::nullopt;
  SourceTrees trees{target, folder_of(target), folder_of(other)};
  if (trees.other.empty() || trees.own == trees.other) return std::nullopt;

  const auto is_checkout = [](const std::string& side) {
    return kind_of_target(side) == TargetKind::library;
  };
  const fs::path own_root = is_checkout(target) ? trees.own : repository_root(trees.own);
  const fs::path other_root = is_checkout(other) ? trees.other : repository_root(trees.other);
  if (is_checkout(target) || is_checkout(other) ||
      (!own_root.empty() && !other_root.empty() && own_root != other_root)) {
    if (!own_root.empty()) trees.own = own_root;
    if (!other_root.empty()) trees.other = other_root;
  } else {
    // Two copies of one project have the target at the same place, as in base/tests and change/tests.
    while (trees.own.filename() == trees.other.filename() && trees.own.has_filename()) {
      trees.own = trees.own.parent_path();
      trees.other = trees.other.parent_path();
    }
  }
  return trees.own == trees.other ? std::nullopt : std::optional(trees);
}

}  // namespace warpsift
