#include "harness/supervisor/workers/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "model/errors.hpp"

namespace warpsift {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : changes) variables.push_back(name + "=" + value);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!changes.contains(std::string(*variable, std::strcspn(*variable, "="))))
      variables.emplace_back(*variable);
  }
  return variables;
}

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number < 0) throw CannotRun(fmt::format("cannot open a file descriptor: {}", std::strerror(errno)));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void exec_program(const CommandLine& command) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.environment);
  execvpe(arguments[0].c_str(), pointers_to(arguments).data(), pointers_to(environment).data());
  throw CannotRun(fmt::format("cannot start {}: {}", arguments[0], std::strerror(errno)));
}

Process::Process(const CommandLine& command, const std::map<int, int>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Each descriptor is first copied above all the child's numbers, so that no dup2 overwrites one that a
  // later dup2 needs.
  std::vector<Descriptor> copies;
  for (const auto& [child, parent] : descriptors) {
    copies.emplace_back(fcntl(parent, F_DUPFD_CLOEXEC, descriptors.rbegin()->first + 1));
    posix_spawn_file_actions_adddup2(&actions, copies.back().number(), child);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.environment);
  const int error = posix_spawnp(&id_, arguments[0].c_str(), &actions, &attributes,
                                 pointers_to(arguments).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw CannotRun(fmt::format("cannot start {}: {}", arguments[0], std::strerror(error)));
}

Process::~Process() {
  kill(-id_, SIGKILL);
  while (ask_parent_ && !status()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (!status_) TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

std::optional<int> Process::status() {
  if (status_) return status_;
  if (ask_parent_) return status_ = ask_parent_();
  if (int status = 0; waitpid(id_, &status, WNOHANG) == id_) status_ = status;
  return status_;
}

std::vector<std::string> Process::busy_helpers() const {
  // Build tools put each job in a process group of its own, so follow parents, not the group.
  std::map<pid_t, pid_t> parents;
  std::map<pid_t, std::string> busy;
  std::error_code error;
  for (const auto& folder : std::filesystem::directory_iterator("/proc", error)) {
    std::string line;
    if (!std::getline(std::ifstream(folder.path() / "stat"), line) || line.rfind(") ") == std::string::npos)
      continue;
    const pid_t id = std::stoi(line);
    const std::size_t name_start = line.find('(') + 1;
    const std::size_t name_end = line.rfind(") ");
    char state = 0;
    std::istringstream(line.substr(name_end + 2)) >> state >> parents[id];
    if (state == 'R' || state == 'D') busy[id] = line.substr(name_start, name_end - name_start);
  }
  std::vector<std::string> helpers;
  for (const auto& [id, name] : busy) {
    pid_t ancestor = parents[id];
    for (std::size_t depth = 0; ancestor > 1 && ancestor != id_ && depth < parents.size(); ++depth)
      ancestor = parents[ancestor];
    if (ancestor == id_) helpers.push_back(name);
  }
  return helpers;
}

std::set<std::filesystem::path> Process::loaded_libraries() const {
  std::set<std::filesystem::path> files;
  std::ifstream maps(fmt::format("/proc/{}/maps", id_));
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find('/');
    if (path != std::string::npos && line.find("xp ") < path) files.emplace(line.substr(path));
  }
  return files;
}

}  // namespace warpsift
