// A finding as a program that needs no warpsift: the inputs, the calls and the one broken assertion.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/detail.hpp"
#include "model/report.hpp"
#include "model/transcript.hpp"

namespace warpsift {

/// Why no repro can be made of a failure, if none can.
std::optional<std::string> why_no_repro(const Failure& failure);

struct Repro {
  Finding finding;
  std::string found_on;  ///< The target and the device, for people.
  std::string device;    ///< "cuda" or "cpu".
  std::vector<RecordedCall> calls;
  Workspace workspace = Workspace::none;
  int64_t runs = 1;  ///< More for a failure that comes and goes.
  /// Either empty, or one element from each of the last two calls. The repro then asserts that those have the
  /// same bits, in place of the finding's claim.
  std::vector<Condition> equal;
};

/// The files of a repro, by name: the program, and one for each input that is too large to be written in it.
struct ReproFiles {
  std::string program;
  std::map<std::string, std::string> contents;
};

/// A C++ program that loads the plugin.
ReproFiles cpp_repro(const Repro& repro, const std::string& plugin);

/// How Python code reaches an entry point, as `python -m warpsift.standalone` tells it.
struct PythonEntry {
  struct Parameters {
    std::vector<std::string> names;
    bool takes_rest = false;

    void fields(Field& field);
  };

  std::string plugin;  ///< If the entry point is really a plugin's, only this is set.
  std::vector<std::string> imports;
  std::string source;           ///< Python code that defines the next three.
  std::string fixture;          ///< What the test must ask pytest for, if anything.
  std::string kernel;           ///< An expression for the function or the class.
  std::string workspace_bytes;  ///< An expression for the function that sizes its workspace.
  bool is_class = false;
  bool needs_gpu = false;  ///< It ran on the emulator, and cannot run on the CPU without that.
  std::string arrays;
  std::vector<std::string> returns;
  std::map<std::string, Parameters> verbs;  ///< By verb; "workspace" is the sizing function.

  void fields(Field& field);
};

ReproFiles pytest_repro(const Repro& repro, const PythonEntry& entry);

}  // namespace warpsift
