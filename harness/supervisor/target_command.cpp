#include "harness/supervisor/target_command.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "harness/shared/messages.hpp"
#include "harness/supervisor/installation.hpp"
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

}  // namespace

TargetKind kind_of_target(std::string_view target) {
  if (target == "builtin" || target.starts_with(fault_prefix)) return TargetKind::bundled;
  if (contains(adapted_libraries(), target.substr(0, target.find_first_of(":@")))) return TargetKind::library;
  if (target.ends_with(".so")) return TargetKind::plugin;
  if (target.ends_with(".py") || target.find(".py:") != std::string_view::npos)
    return TargetKind::python_file;
  unknown_target(target);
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

CommandLine worker_command(const Settings& settings) {
  CommandLine command;
  const TargetKind kind = kind_of_target(settings.target);
  if (kind == TargetKind::bundled || kind == TargetKind::plugin) {
    command.arguments = {lib_folder() / "warpsift-worker", plugin_path(settings.target)};
  } else {
    command.arguments = {settings.python, "-m", "warpsift.worker", settings.target};
    const char* const python_path = std::getenv("PYTHONPATH");
    command.environment = {{"PYTHONPATH", (share_folder() / "python").string() +
                                              (python_path ? fmt::format(":{}", python_path) : "")},
                           {"PYTHONUNBUFFERED", "1"},
                           {"WARPSIFT_PREFIX", install_prefix()},
                           {"WARPSIFT_WORKER_LIBRARY", lib_folder() / "libwarpsift_worker.so"}};
  }

  const std::size_t colon = settings.device.find(':');
  command.environment[device_variable] = settings.device.substr(0, colon);
  if (colon != std::string::npos) {
    command.environment["CUDA_VISIBLE_DEVICES"] = visible_device(settings.device.substr(colon + 1));
  }
  if (settings.device == "cpu") command.environment["CUDA_VISIBLE_DEVICES"] = "";
  if (settings.exact_allocations) command.environment[exact_allocations_variable] = "1";
  return command;
}

}  // namespace warpsift
