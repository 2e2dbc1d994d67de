// Finds the CUDA Toolkit's libraries on a machine that may have CUDA 12, CUDA 13, or only torch's wheels.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/worker/library.hpp"

namespace warpsift {

/// The folder of libwarpsift_worker.so, which is `lib/warpsift` of the installation.
std::filesystem::path worker_folder();

/// Loads "cudart" or "cupti" for a GPU, or throws CannotRun.
///
/// It takes the version that the target has already loaded, since two runtimes do not see each other's errors
/// and two CUPTIs do not work in one process. Otherwise it takes the newest that the driver can run.
Library load_cuda_library(std::string_view name);

/// Loads a plugin. If the loader cannot find the CUDA runtime that the plugin needs, it is looked for too.
Library load_plugin(const std::string& path);

}  // namespace warpsift
