// Parses a Python pickle into plain data. Where Python would import a name or call it, this only notes that
// the pickle asks for that, so no code of the file's choosing can run.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace warpsift::tensor_files {

/// One object of a pickle. Objects may share their items, and may contain themselves.
struct PickleValue {
  enum class Kind {
    other,         ///< None, a float, bytes or a very large integer, whose value is not kept.
    integer,       ///< In `number`. A bool is one too.
    text,          ///< In `text`.
    sequence,      ///< A tuple, a list or a set of `items`.
    dict,          ///< `items` holds each key followed by its value.
    global,        ///< A class or function, whose full name is `text`.
    call,          ///< The result of calling the function named `text` on `items`.
    persistent_id  ///< A reference to data outside the pickle, which `items` describe.
  };

  Kind kind = Kind::other;
  int64_t number = 0;
  std::string_view text;
  std::vector<PickleValue*> items;
};

/// The objects of one pickle, in the binary protocols 2 to 5.
class Pickle {
 public:
  /// Throws an InputError that begins with `source` if the pickle is malformed, or names a global that is
  /// not among `allowed`. The text of `allowed` must outlive the pickle.
  Pickle(std::string bytes, const std::vector<std::string_view>& allowed, const std::string& source);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }

 private:
  std::string bytes_;
  std::deque<PickleValue> values_;
  const PickleValue* root_;
};

}  // namespace warpsift::tensor_files
