#pragma once

#include <string>

namespace warpsift {

/// A shared library that stays loaded: CUDA runtimes and plugins cannot be unloaded safely.
class Library {
 public:
  /// Loads it with every symbol resolved, or throws CannotRun with the loader's message.
  explicit Library(const std::string& path);

  /// The function `name`, of type `Function`, or CannotRun.
  template <class Function>
  Function* get(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  void* handle_;
};

}  // namespace warpsift
