#include "harness/supervisor/workers/fork_server.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "harness/shared/messages.hpp"

namespace warpsift {
namespace {

constexpr int control_descriptor = 197;
constexpr const char* control_variable = "WARPSIFT_FORK_SERVER";
constexpr int still_running = -1;

std::map<int, int> inherited(const WorkerFiles& files) {
  return {{STDOUT_FILENO, files.output},
          {STDERR_FILENO, files.output},
          {channel_descriptor, files.channel},
          {page_descriptor, files.page}};
}

}  // namespace

/// The socket to one server. Each request and each answer is one int.
class ForkServers::Server {
 public:
  explicit Server(Descriptor socket) : socket_(std::move(socket)) {}

  /// Whether the server has ended, or the first worker has left none.
  bool is_gone() const {
    pollfd watched{socket_.number(), POLLRDHUP, 0};
    return poll(&watched, 1, 0) > 0;
  }

  /// Forks a worker and returns its process id. There is none if the first worker is still loading, or if the
  /// server is gone.
  std::optional<pid_t> fork(const WorkerFiles& files) {
    const std::scoped_lock lock(mutex_);
    char greeting = 0;
    ready_ = ready_ || recv(socket_.number(), &greeting, 1, MSG_DONTWAIT) == 1;
    return ready_ ? ask(0, &files) : std::nullopt;
  }

  /// The status of a worker as `waitpid` gives it, once it has ended.
  std::optional<int> status_of(pid_t worker) {
    const std::scoped_lock lock(mutex_);
    const std::optional<int> status = ask(worker, nullptr);
    if (status) return *status == still_running ? std::nullopt : status;
    // Without the server, the worker's exit status cannot be known, so the worker is killed.
    kill(-worker, SIGKILL);
    return SIGKILL;
  }

 private:
  std::optional<int> ask(int request, const WorkerFiles* files) const {
    iovec text{&request, sizeof request};
    msghdr message{.msg_iov = &text, .msg_iovlen = 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(WorkerFiles))> rights{};
    if (files != nullptr) {
      const cmsghdr header{CMSG_LEN(sizeof(WorkerFiles)), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(rights.data(), &header, sizeof header);
      std::memcpy(rights.data() + CMSG_LEN(0), files, sizeof(WorkerFiles));
      message.msg_control = rights.data();
      message.msg_controllen = rights.size();
    }
    int answer = 0;
    if (TEMP_FAILURE_RETRY(sendmsg(socket_.number(), &message, MSG_NOSIGNAL)) != sizeof request ||
        TEMP_FAILURE_RETRY(recv(socket_.number(), &answer, sizeof answer, MSG_WAITALL)) != sizeof answer)
      return std::nullopt;
    return answer;
  }

  Descriptor socket_;
  std::mutex mutex_;
  bool ready_ = false;
};

std::unique_ptr<Process> spawn_worker(const CommandLine& command, const WorkerFiles& files) {
  return std::make_unique<Process>(command, inherited(files));
}

std::unique_ptr<Process> ForkServers::start(CommandLine command, const WorkerFiles& files) {
  // The device is not part of the key. The first worker may be told `auto`, and the later ones the device
  // that it chose.
  std::map<std::string, std::string> key = command.environment;
  key.erase(device_variable);

  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Server>& server = servers_[key];
  if (server && !server->is_gone()) {
    const std::optional<pid_t> id = server->fork(files);
    if (!id) return spawn_worker(command, files);
    return std::make_unique<Process>(*id, [server, id] { return server->status_of(*id); });
  }

  auto [ours, theirs] = socket_pair();
  server = std::make_shared<Server>(std::move(ours));
  command.environment[control_variable] = std::to_string(control_descriptor);
  std::map<int, int> descriptors = inherited(files);
  descriptors[control_descriptor] = theirs.number();
  return std::make_unique<Process>(command, descriptors);
}

}  // namespace warpsift
