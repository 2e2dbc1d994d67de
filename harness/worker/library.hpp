#pragma once

#include <optional>
#include <string>

namespace warpsift {

/// A shared library that stays loaded: CUDA runtimes and plugins cannot be unloaded safely.
class Library {
 public:
  /// Loads it with every symbol resolved, or throws CannotRun with the loader's message.
  explicit Library(const std::string& path);
  /// The same, but it returns nothing where that throws.
  static std::optional<Library> try_load(const std::string& path);
  /// Whether this process has loaded a library with that soname.
  static bool is_loaded(const std::string& soname);

  /// Whether the library, or one that it depends on, exports `name`.
  bool has(const char* name) const;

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
