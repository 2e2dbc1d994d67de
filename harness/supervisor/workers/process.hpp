#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace warpsift {

/// An open file descriptor.
class Descriptor {
 public:
  /// Takes the result of a system call that opens a descriptor, and throws CannotRun if that was an error.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Two connected sockets.
std::pair<Descriptor, Descriptor> socket_pair();

/// A program to start directly, without a shell.
struct CommandLine {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  ///< Added to the supervisor's own environment.
};

/// Replaces this process with the program. Throws CannotRun.
[[noreturn]] void exec_program(const CommandLine& command);

/// A child process in a process group of its own, so that Ctrl-C reaches only the supervisor. The destructor
/// kills the group.
class Process {
 public:
  /// `descriptors` maps the child's numbers to the parent's. Throws CannotRun.
  Process(const CommandLine& command, const std::map<int, int>& descriptors);
  /// Takes over a process that a fork server has started in a group of its own. `ask_parent` stands in for
  /// `waitpid`.
  Process(pid_t id, std::function<std::optional<int>()> ask_parent)
      : id_(id), ask_parent_(std::move(ask_parent)) {}
  Process(const Process&) = delete;
  ~Process();

  /// The status as `waitpid` gives it, once the child has ended.
  std::optional<int> status();
  /// The names of the child's descendants that are running or waiting for the disk.
  std::vector<std::string> busy_helpers() const;
  /// The files whose code the child has mapped.
  std::set<std::filesystem::path> loaded_libraries() const;

 private:
  pid_t id_ = 0;
  std::function<std::optional<int>()> ask_parent_;
  std::optional<int> status_;
};

}  // namespace warpsift
