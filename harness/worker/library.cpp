#include "harness/worker/library.hpp"

#include <dlfcn.h>

#include "model/errors.hpp"

namespace warpsift {

Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw CannotRun(dlerror());
}

void* Library::symbol(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr) throw CannotRun(dlerror());
  return address;
}

}  // namespace warpsift
