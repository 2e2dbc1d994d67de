#include "harness/worker/cuda_libraries.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glob.h>

#include <array>
#include <boost/algorithm/string/split.hpp>
#include <boost/scope_exit.hpp>
#include <cerrno>
#include <cstdlib>
#include <optional>
#include <span>

#include "model/errors.hpp"

namespace warpsift {
namespace {

/// The major versions of CUDA that a target may be built with, newest first.
constexpr std::array cuda_majors{13, 12};

std::string soname(std::string_view name, int major) { return fmt::format("lib{}.so.{}", name, major); }

/// The roots of the toolkits and Python environments that the user has in sight.
std::vector<std::filesystem::path> prefixes() {
  // A Python worker's program is the interpreter of the target's environment.
  std::vector<std::filesystem::path> found{
      std::filesystem::path(program_invocation_name).parent_path() / "..", worker_folder() / "../.."};
  if (const char* home = std::getenv("CUDA_HOME")) found.emplace_back(home);
  std::vector<std::string> path;
  if (const char* text = std::getenv("PATH")) boost::split(path, text, [](char c) { return c == ':'; });
  for (const std::string& folder : path) found.push_back(std::filesystem::path(folder) / "..");
  found.emplace_back("/usr/local/cuda");
  // A relative entry would load code from wherever warpsift happens to run.
  std::erase_if(found, [](const std::filesystem::path& prefix) { return prefix.is_relative(); });
  return found;
}

/// Loads a library from where the loader looks, or else from where toolkits and NVIDIA's wheels put it.
std::optional<Library> find_library(const std::string& file) {
  if (std::optional<Library> library = Library::try_load(file)) return library;
  for (const std::filesystem::path& prefix : prefixes()) {
    const std::string pattern =
        prefix / "{lib64,lib,extras/CUPTI/lib64,lib/python3*/*-packages/nvidia/*/lib}" / file;
    glob_t matches{};
    BOOST_SCOPE_EXIT_ALL(&) { globfree(&matches); };
    glob(pattern.c_str(), GLOB_BRACE, nullptr, &matches);
    for (const char* match : std::span(matches.gl_pathv, matches.gl_pathc)) {
      if (std::optional<Library> library = Library::try_load(match)) return library;
    }
  }
  return std::nullopt;
}

}  // namespace

std::filesystem::path worker_folder() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&worker_folder), &info);
  return std::filesystem::path(info.dli_fname).parent_path();
}

Library load_cuda_library(std::string_view name) {
  int driver = 0;
  Library("libcuda.so.1").get<decltype(cuDriverGetVersion)>("cuDriverGetVersion")(&driver);
  std::vector<std::string> usable;
  for (const int major : cuda_majors) {
    if (major <= driver / 1000) usable.push_back(soname(name, major));
  }
  if (usable.empty()) {
    throw CannotRun(
        fmt::format("the driver supports only CUDA {}, and warpsift needs CUDA 12 or later", driver / 1000));
  }
  for (const std::string& file : usable) {
    if (Library::is_loaded(file)) return Library(file);
  }
  for (const std::string& file : usable) {
    if (const std::optional<Library> library = find_library(file)) return *library;
  }
  throw CannotRun(
      fmt::format("{} was not found; set CUDA_HOME to a CUDA Toolkit, or activate a Python environment with "
                  "a torch for CUDA",
                  fmt::join(usable, " or ")));
}

Library load_plugin(const std::string& path) {
  try {
    return Library(path);
  } catch (const CannotRun& error) {
    for (const int major : cuda_majors) {
      const std::string runtime = soname("cudart", major);
      if (std::string_view(error.what()).starts_with(runtime) && find_library(runtime)) return Library(path);
    }
    throw;
  }
}

}  // namespace warpsift
