// The calls that a case made, as its target got them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/names.hpp"
#include "model/op_spec.hpp"
#include "model/tensor.hpp"

namespace warpsift {

struct RecordedArgument {
  std::string name;
  Role role = Role::input;
  Layout layout;
  bool on_host = false;
  int64_t skipped_rows = 0;  ///< A huge tensor has contents only after this many rows.
  std::string elements;      ///< The elements' bytes, row-major and without gaps. Empty for an output.

  /// Whether the argument is a single number on the host.
  bool is_scalar() const { return on_host && layout.shape.empty(); }
  /// The size of `elements`.
  int64_t content_bytes() const;
  /// Binds every member but `elements`.
  void fields(Field& field);
};

/// How a call was made. `other` is a burst of launches, or a launch on a used workspace.
BOOST_DEFINE_ENUM_CLASS(CallMode, launch, capture, replay, other);

struct RecordedCall {
  std::string verb;
  CallMode mode = CallMode::launch;
  std::vector<RecordedArgument> arguments;

  void fields(Field& field);
};

/// Saves a case's call of that number, counted from 0, in a folder.
void save_call(const std::filesystem::path& folder, int64_t number, const RecordedCall& call);
std::vector<RecordedCall> load_calls(const std::filesystem::path& folder);

}  // namespace warpsift
