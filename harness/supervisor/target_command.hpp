#pragma once

#include <string_view>

#include "harness/supervisor/process.hpp"
#include "harness/supervisor/settings.hpp"

namespace warpsift {

enum class TargetKind { bundled, plugin, python_file, library };

/// What `--target` names, by its form alone. Throws InputError if it has none of the forms.
TargetKind kind_of_target(std::string_view target);

/// The file of a bundled target or a plugin. Throws InputError.
std::filesystem::path plugin_path(const std::string& target);

/// The command that starts a worker for the settings' target and device. Throws InputError.
CommandLine worker_command(const Settings& settings);

}  // namespace warpsift
