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
  /// Takes what a system call returned, and throws CannotRun if that was an error.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

/// Two connected sockets.
std::pair<Descriptor, Descriptor> socket_pair();

/// A program to start, with no shell between.
struct CommandLine {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  ///< Over the supervisor's own.
};

/// Replaces this process with the program. Throws CannotRun.
[[noreturn]] void become(const CommandLine& command);

/// A child in a process group of its own, so that Ctrl-C reaches only the supervisor. The group dies with
/// this object.
class Process {
 public:
  /// `descriptors` maps the child's numbers to the parent's. Throws CannotRun.
  Process(const CommandLine& command, const std::map<int, int>& descriptors);
  /// Takes over a process that another has forked in a group of its own. `ask_parent` stands in for
  /// `waitpid`.
  Process(pid_t id, std::function<std::optional<int>()> ask_parent)
      : id_(id), ask_parent_(std::move(ask_parent)) {}
  Process(const Process&) = delete;
  ~Process();

  /// The status as `waitpid` gives it, once the child has ended.
  std::optional<int> status();
  /// The names of the processes that are at work and that the child started, directly or through others.
  std::vector<std::string> busy_helpers() const;
  /// The files whose code the child has mapped.
  std::set<std::filesystem::path> loaded_libraries() const;

 private:
  pid_t id_ = 0;
  std::function<std::optional<int>()> ask_parent_;
  std::optional<int> status_;
};

}  // namespace warpsift
