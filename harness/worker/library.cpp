#include "harness/worker/library.hpp"

#include <dlfcn.h>

#include "model/errors.hpp"

namespace warpsift {

Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw CannotRun(dlerror());
}

std::optional<Library> Library::try_load(const std::string& path) {
  if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) return std::nullopt;
  return Library(path);
}

bool Library::is_loaded(const std::string& soname) {
  return dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

bool Library::has(const char* name) const { return dlsym(handle_, name) != nullptr; }

void* Library::symbol(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr) throw CannotRun(dlerror());
  return address;
}

}  // namespace warpsift
