#include "harness/supervisor/target/target_command.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "harness/shared/messages.hpp"
#include "harness/supervisor/target/installation.hpp"
#include "model/errors.hpp"
#include "model/suggest.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view fault_prefix = "fault:";

[[noreturn]] void unknown_target(std::string_view target) {
  std::vector<std::string> known = adapted_libraries();
  known.insert(known.begin(), "builtin");
  for (const std::string& id : built_faults()) known.push_back(std::string(fault_prefix) + id);
  known.insert(known.end(), {"PLUGIN.so", "FILE.py:FUNCTION"});
  throw InputError(
      fmt::format("--target: \"{}\" is unknown; {}", target,
                  suggestion(target, std::vector<std::string_view>(known.begin(), known.end()))));
}

/// Narrows CUDA_VISIBLE_DEVICES to its `ordinal`th GPU, so that a scheduler's choice of GPUs still holds.
std::string visible_device(const std::string& ordinal) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return ordinal;
  std::string_view rest = visible;
  for (int skipped = std::stoi(ordinal); skipped > 0; --skipped) {
    const std::size_t comma = rest.find(',');
    rest = comma == std::string_view::npos ? "" : rest.substr(comma + 1);
  }
  return std::string(rest.substr(0, rest.find(',')));
}

std::optional<TargetKind> form_of(std::string_view target) {
  if (target == "builtin" || target.starts_with(fault_prefix)) return TargetKind::bundled;
  if (contains(adapted_libraries(), target.substr(0, target.find_first_of(":@")))) return TargetKind::library;
  if (target.ends_with(".so")) return TargetKind::plugin;
  if (target.ends_with(".py") || target.find(".py:") != std::string_view::npos)
    return TargetKind::python_file;
  return std::nullopt;
}

}  // namespace

TargetKind kind_of_target(std::string_view target) {
  const std::optional<TargetKind> kind = form_of(target);
  if (!kind) unknown_target(target);
  return *kind;
}

bool is_python_target(std::string_view target) {
  const TargetKind kind = kind_of_target(target);
  return kind == TargetKind::library || kind == TargetKind::python_file;
}

std::optional<PathInTarget> path_in_target(std::string_view target) {
  const std::optional<TargetKind> kind = form_of(target);
  if (!kind || kind == TargetKind::bundled) return std::nullopt;
  if (kind == TargetKind::library) {
    const std::size_t at = target.find('@');
    if (at == std::string_view::npos || at + 1 == target.size()) return std::nullopt;
    return PathInTarget{at + 1, target.size() - at - 1};
  }
  const bool whole = kind == TargetKind::plugin || target.ends_with(".py");
  return PathInTarget{0, whole ? target.size() : target.rfind(".py:") + 3};
}

std::string with_changed_path(std::string target, const std::function<fs::path(const fs::path&)>& change) {
  if (const std::optional<PathInTarget> part = path_in_target(target))
    target.replace(part->start, part->length, change(target.substr(part->start, part->length)));
  return target;
}

std::optional<SourceTrees> source_trees_of(const TargetOptions& target) {
  return target.compared_with ? source_trees_of(target.name, *target.compared_with) : std::nullopt;
}

fs::path plugin_path(const std::string& target) {
  if (target == "builtin") return lib_folder() / "builtin.so";
  if (target.starts_with(fault_prefix)) {
    const std::string id = target.substr(fault_prefix.size());
    if (!contains(built_faults(), id)) unknown_target(target);
    return lib_folder() / "faults" / (id + ".so");
  }
  if (!fs::is_regular_file(target)) throw InputError(fmt::format("--target: {}: no such file", target));
  return fs::absolute(target);
}

CommandLine worker_command(const TargetOptions& target, const WorkerOptions& workers,
                           const fs::path& project) {
  CommandLine command;
  if (!is_python_target(target.name)) {
    command.arguments = {lib_folder() / "warpsift-worker", plugin_path(target.name)};
  } else {
    command.arguments = {workers.python, "-m", "warpsift.worker", target.name};
    const char* const python_path = std::getenv("PYTHONPATH");
    command.environment = {{"PYTHONPATH", (share_folder() / "python").string() +
                                              (python_path ? fmt::format(":{}", python_path) : "")},
                           {"PYTHONUNBUFFERED", "1"},
                           {"WARPSIFT_PREFIX", install_prefix()},
                           {"WARPSIFT_PROJECT", fs::weakly_canonical(project / ".")},
                           {"WARPSIFT_WORKER_LIBRARY", lib_folder() / "libwarpsift_worker.so"}};
    if (target.compared_with) command.environment["WARPSIFT_DIGESTS"] = "1";
  }

  if (const std::optional<SourceTrees> trees = source_trees_of(target)) {
    command.environment[own_tree_variable] = trees->own;
    command.environment[other_tree_variable] = trees->other;
  }

  const std::size_t colon = workers.device.find(':');
  command.environment[device_variable] = workers.device.substr(0, colon);
  if (colon != std::string::npos) {
    command.environment["CUDA_VISIBLE_DEVICES"] = visible_device(workers.device.substr(colon + 1));
  }
  if (workers.device == "cpu") command.environment["CUDA_VISIBLE_DEVICES"] = "";
  if (workers.exact_allocations) command.environment[exact_allocations_variable] = "1";
  return command;
}

}  // namespace warpsift
