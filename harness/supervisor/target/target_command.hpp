#pragma once

#include <functional>
#include <string_view>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/target/source_trees.hpp"
#include "harness/supervisor/workers/process.hpp"

namespace warpsift {

enum class TargetKind { bundled, plugin, python_file, library };

/// The kind of target that `--target` names, judged by its form alone. Throws InputError for an unknown form.
TargetKind kind_of_target(std::string_view target);

/// Whether the target's workers are Python processes. Throws as `kind_of_target` does.
bool is_python_target(std::string_view target);

/// The part of a target's name that is a path: a file, or a library's checkout.
struct PathInTarget {
  std::size_t start;
  std::size_t length;
};
/// There is no such part for a bundled target, an installed library or a name of unknown form.
std::optional<PathInTarget> path_in_target(std::string_view target);

/// The target's name with `change` applied to the path in it, if it has one.
std::string with_changed_path(
    std::string target, const std::function<std::filesystem::path(const std::filesystem::path&)>& change);

/// The file of a bundled target or a plugin. Throws InputError.
std::filesystem::path plugin_path(const std::string& target);

/// The source trees of a target and of the one that it is compared with, if they must be kept apart.
std::optional<SourceTrees> source_trees_of(const TargetOptions& target);

/// The command that starts a worker for a target. `project` is the folder of warpsift.toml. Throws
/// InputError.
CommandLine worker_command(const TargetOptions& target, const WorkerOptions& workers,
                           const std::filesystem::path& project);

}  // namespace warpsift
