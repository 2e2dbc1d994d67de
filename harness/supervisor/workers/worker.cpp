#include "harness/supervisor/workers/worker.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "harness/shared/cuda_errors.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kept_output_bytes = 4000;
constexpr std::size_t kept_tool_output_bytes = 1 << 20;
/// How much longer a call may take under compute-sanitizer.
constexpr double tool_slowdown = 20;
constexpr Seconds longest_shutdown = 20s;
/// Imports, compilations and the harness's own work do not count as a hang of the kernel, but they too have a
/// limit.
constexpr Seconds longest_silence = 1h;
/// How long the current case may still take after an interrupt.
constexpr Seconds grace = 1s;
/// How often the process's children are looked at while a call lasts.
constexpr Seconds between_looks = 100ms;
/// The hang clock runs at this speed while the worker has a busy child that is not a known compiler. That
/// child may be a build script, or it may be what hangs.
constexpr double speed_beside_helper = 0.25;

/// Whether a process of this name is part of a C++ or CUDA build. Linux cuts these names to 15 characters.
bool is_compiler(std::string_view name) {
  constexpr std::array programs{"as", "cc1",    "cc1plus", "cicc",   "collect2", "cudafe++", "fatbinary",
                                "ld", "ld.bfd", "ld.gold", "ld.lld", "lto1",     "nvcc",     "nvlink"};
  constexpr std::array families{"clang", "ptxas", "x86_64-", "aarch64-"};
  return contains(programs, name) ||
         std::ranges::any_of(families, [&](const char* start) { return name.starts_with(start); });
}

Descriptor new_page_file() {
  Descriptor file(memfd_create("warpsift-status", MFD_CLOEXEC));
  if (ftruncate(file.number(), sizeof(StatusPage)) != 0)
    throw CannotRun("cannot make a worker's status page");
  return file;
}

std::string ending(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was killed by SIG{}", sigabbrev_np(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

Reply last_reply(Verdict verdict) {
  return {.kind = ReplyKind::verdict, .verdict = std::move(verdict), .worker_lost = true};
}

}  // namespace

struct Worker::Connection {
  Descriptor socket;
  Descriptor output;
  Channel channel{socket.number()};
  std::unique_ptr<Process> process;
  bool greeted = false;
  std::string printed;  // The tail of the process's output.
  std::size_t kept_bytes = kept_output_bytes;

  /// Reads what the process has printed since the last call. Returns false if there was nothing to read.
  bool read_output(bool verbose) {
    std::array<char, 1 << 14> buffer;
    const ssize_t count = recv(output.number(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count <= 0) return false;
    if (verbose) std::fwrite(buffer.data(), 1, count, stderr);
    printed.append(buffer.data(), count);
    printed.erase(0, printed.size() - std::min(printed.size(), kept_bytes));
    return true;
  }
};

Worker::Worker(const WorkerSetup& setup)
    : setup_(setup),
      page_file_(new_page_file()),
      page_(StatusPage::map(page_file_.number()), StatusPage::unmap) {}

Worker::~Worker() = default;

Reply Worker::start() {
  stop();
  page_->in_target = false;
  page_->pauses = 0;
  page_->call_timeout_scale = 1;
  page_->reference_timeout_scale = 0;
  page_->noted = 0;
  page_->heartbeat = 0;
  {
    auto [socket, their_socket] = socket_pair();
    auto [output, their_output] = socket_pair();
    auto connection = std::make_unique<Connection>(std::move(socket), std::move(output));
    if (tool_) connection->kept_bytes = kept_tool_output_bytes;
    const WorkerFiles files{their_output.number(), their_socket.number(), page_file_.number()};
    // compute-sanitizer must start the process that it watches, so that cannot be a fork.
    connection->process = tool_          ? spawn_worker(under_sanitizer(setup_.command, *tool_), files)
                          : setup_.forks ? setup_.forks->start(setup_.command, files)
                                         : spawn_worker(setup_.command, files);
    connection_ = std::move(connection);
  }
  Reply hello = receive();
  connection_->greeted = true;
  if (setup_.check_hello) setup_.check_hello(hello);
  if (plan_ != nullptr) follow(*plan_);
  return hello;
}

void Worker::stop() {
  connection_.reset();
  should_stop_ = nullptr;
}

void Worker::ensure_started() {
  if (!connection_) start();
}

void Worker::follow(const Plan& plan) {
  plan_ = &plan;
  if (connection_) connection_->channel.send(Request{.kind = RequestKind::plan, .plan = plan});
}

Reply Worker::run(std::size_t entry, const Case& value, double timeout_scale) {
  // A very short timeout comes from measured times, which say nothing about the emulator steps that a kernel
  // needs. So the step budget has a floor.
  const double steps = std::max(timeout_scale, shrinking_timeout_scale);
  begin({.kind = RequestKind::run,
         .entry = static_cast<int64_t>(entry),
         .value = value,
         .timeout_scale = steps},
        nullptr);
  Reply reply = receive(timeout_scale);
  // memcheck destroys the CUDA context at an error, so a case that leaves the worker alive had no error.
  if (!tool_ || (tool_ == Sanitizer::memcheck && !reply.worker_lost && !sanitizer_has_reported()))
    return reply;
  if (std::optional<Verdict> verdict = collect_sanitizer_verdict()) reply.verdict = std::move(verdict);
  reply.worker_lost = true;
  return reply;
}

void Worker::sanitize(std::optional<Sanitizer> tool) {
  if (std::exchange(tool_, tool) != tool) stop();
}

bool Worker::sanitizer_has_reported() const {
  if (!connection_) return false;
  connection_->read_output(setup_.verbose);
  return read_sanitizer_output(connection_->printed).has_value();
}

std::optional<Verdict> Worker::collect_sanitizer_verdict() {
  if (connection_) {
    connection_->channel.send(Request{.kind = RequestKind::quit});
    shut_down();
  }
  return read_sanitizer_output(std::exchange(tool_output_, ""));
}

void Worker::shut_down() {
  if (tool_) {
    const Clock::time_point start = Clock::now();
    while (!connection_->process->status() && Clock::now() - start < longest_shutdown && !interrupted()) {
      if (!connection_->read_output(setup_.verbose)) std::this_thread::sleep_for(2ms);
    }
    for (int i = 0; i < 100 && connection_->read_output(setup_.verbose);) ++i;
    tool_output_ = connection_->printed;
  }
  stop();
}

void Worker::begin(const Request& request, std::function<bool()> should_stop) {
  ensure_started();
  should_stop_ = std::move(should_stop);
  fuzzing_ = request.kind == RequestKind::fuzz;
  page_->stop = false;
  if (!tool_) connection_->printed.clear();
  connection_->channel.send(request);
}

void Worker::answer(const Request& request) {
  if (!connection_) return;
  if (should_stop_ && should_stop_()) page_->stop = true;
  connection_->channel.send(request);
}

bool Worker::listen() {
  std::array<pollfd, 2> watched{
      {{connection_->socket.number(), POLLIN, 0}, {connection_->output.number(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), 20) > 0) {
    if (watched[0].revents != 0) return connection_->channel.fill();
    // A process that has closed its output would otherwise make this loop spin.
    if (!connection_->read_output(setup_.verbose)) std::this_thread::sleep_for(1ms);
    return true;
  }
  // A process that the worker forked may hold the socket open after the worker's death.
  return !connection_->process->status();
}

std::optional<Reply> Worker::take_reply() {
  std::optional<Reply> reply;
  while ((reply = connection_->channel.take<Reply>()) && reply->kind == ReplyKind::note)
    setup_.take_note(reply->text);
  if (reply && reply->kind == ReplyKind::bad_definition) {
    stop();
    throw BadDefinition(fmt::format("{}: {}", setup_.target, reply->text));
  }
  if (!reply || !setup_.trees) return reply;
  if (reply->kind == ReplyKind::wrong_tree) setup_.trees->refuse(reply->text);
  if (reply->kind == ReplyKind::hello || reply->kind == ReplyKind::done) {
    for (const std::filesystem::path& file : connection_->process->loaded_libraries()) {
      if (setup_.trees->is_foreign_library(file)) setup_.trees->refuse(file);
    }
  }
  return reply;
}

double Worker::clock_speed() const {
  // Under a tool the worker is itself a child process, and would be mistaken for a busy helper.
  if (tool_) return 1;
  const std::vector<std::string> helpers = connection_->process->busy_helpers();
  if (std::ranges::any_of(helpers, is_compiler)) return 0;
  return helpers.empty() ? 1 : speed_beside_helper;
}

std::optional<std::size_t> Worker::fuzzed_entry() const {
  const uint64_t noted = page_->noted;
  if (!fuzzing_ || !page_->in_target || noted == 0) return std::nullopt;
  return page_->slots[(noted - 1) % StatusPage::remembered_cases].entry % StatusPage::most_entries;
}

Reply Worker::receive(double timeout_scale) {
  if (tool_) timeout_scale *= tool_slowdown;
  uint64_t heartbeat = page_->heartbeat;
  Clock::time_point last_beat = Clock::now();
  Clock::time_point last_look = last_beat;
  Seconds waited{};  // The time that the current call has taken, up to the last look.
  double speed = 1;
  std::optional<std::size_t> fuzzed = fuzzed_entry();  // The entry point of the current call.
  while (true) {
    if (std::optional<Reply> reply = take_reply()) {
      if (reply->worker_lost) shut_down();
      return std::move(*reply);
    }
    if (!listen()) return lost();
    if (interrupted() || (should_stop_ && should_stop_())) page_->stop = true;

    const Clock::time_point now = Clock::now();
    const uint64_t beat = page_->heartbeat;
    if (beat != heartbeat) last_beat = now;
    const double reference_timeout_scale = page_->reference_timeout_scale;
    const bool is_called = page_->in_target || reference_timeout_scale > 0;
    if (std::exchange(heartbeat, beat) != beat || !is_called || page_->pauses > 0) {
      if (fuzzed) setup_.fuzzing_timeouts->note_return(*fuzzed, waited);
      fuzzed = fuzzed_entry();
      waited = {};
      last_look = now;
      speed = 1;
    } else if (now - last_look > between_looks) {
      speed = clock_speed();
      // A build has gaps between its compilers, which must not add up to a timeout.
      waited = speed == 0 ? Seconds{} : waited + Seconds(now - last_look) * speed;
      last_look = now;
    }

    Seconds limit =
        setup_.timeout * (reference_timeout_scale > 0 ? reference_timeout_scale * std::max(1.0, timeout_scale)
                                                      : timeout_scale);
    if (reference_timeout_scale == 0) limit *= page_->call_timeout_scale.load();
    if (fuzzed && reference_timeout_scale == 0)
      limit *= setup_.fuzzing_timeouts->timeout_scale(*fuzzed, setup_.timeout);
    if (waited + (now - last_look) * speed > limit) return stalled(limit);
    if (interrupted() && now - last_beat > grace) {
      stop();
      throw Interrupted{};
    }
    if (now - last_beat > longest_silence) throw CannotRun("a worker has done nothing for an hour");
  }
}

void Worker::blame_any_reference(std::string_view what) const {
  if (page_->reference_timeout_scale > 0)
    throw BadDefinition(
        fmt::format("{}: the reference of {:.60} {}", setup_.target, page_->reference_of.data(), what));
}

Reply Worker::stalled(Seconds waited) {
  stop();
  blame_any_reference(fmt::format("had not returned after {:g} s", waited.count()));
  if (tool_) return last_reply({Outcome::not_runnable, {}, "a call took too long under compute-sanitizer"});
  return last_reply(Verdict::fail(timeout_failure(waited)));
}

Reply Worker::lost() {
  const std::unique_ptr<Connection> gone = std::move(connection_);
  for (int i = 0; i < 10000 && !gone->process->status(); ++i) std::this_thread::sleep_for(1ms);
  for (int i = 0; i < 100 && gone->read_output(setup_.verbose);) ++i;
  if (tool_) tool_output_ = gone->printed;
  gone->printed.erase(0, gone->printed.size() - std::min(gone->printed.size(), kept_output_bytes));
  const int status = gone->process->status().value_or(SIGKILL);
  const std::string printed = gone->printed.substr(0, gone->printed.find_last_not_of('\n') + 1);
  const std::string explanation =
      fmt::format("the worker {}{}{}", ending(status), printed.empty() ? "" : ":\n", printed);

  // A scheduler sends its signal to every process of the job, and the supervisor's may come a moment later.
  const bool signalled = WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGINT);
  if (signalled) std::this_thread::sleep_for(100ms);
  if (interrupted()) throw Interrupted{};

  if (!gone->greeted) {
    if (WIFEXITED(status) && WEXITSTATUS(status) == exit_bad_input) throw InputError(printed);
    throw CannotRun(WIFEXITED(status) && WEXITSTATUS(status) == exit_cannot_run ? printed : explanation);
  }
  if (signalled || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)) {
    return last_reply({Outcome::not_runnable, {}, explanation + "; the machine may be out of memory"});
  }
  blame_any_reference("ended its process: " + explanation);
  if (gave_up_on_machine(status, printed)) return last_reply({Outcome::not_runnable, {}, explanation});
  if (!page_->in_target) throw CannotRun("between two calls of the target, " + explanation);
  return last_reply(Verdict::fail({Check::crash, "process-died",
                                   fmt::format("the worker {} inside the call", ending(status)),
                                   "a call that returns", explanation}));
}

Plan with_contract(Plan plan, std::size_t entry, Contract contract) {
  plan.entries[entry].contract = std::move(contract);
  return plan;
}

}  // namespace warpsift
