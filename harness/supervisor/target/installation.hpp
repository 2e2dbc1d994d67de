// Where the program finds its other parts. A build tree and an installation have the same layout.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace warpsift {

/// The folder above the running program's bin/.
std::filesystem::path install_prefix();
/// The folder of the worker, the emulator and the bundled plugins.
std::filesystem::path lib_folder();
/// The folder of the corpus, the templates, the schemas and the Python package.
std::filesystem::path share_folder();

/// The ids of the faults that are built.
std::vector<std::string> built_faults();
/// The libraries that have an adapter.
std::vector<std::string> adapted_libraries();

}  // namespace warpsift
