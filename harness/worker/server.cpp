#include "harness/worker/server.hpp"

#include <fmt/format.h>

#include <boost/scope_exit.hpp>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "harness/run/recorder.hpp"
#include "harness/run/run_case.hpp"
#include "harness/worker/fuzzer.hpp"
#include "harness/worker/show.hpp"
#include "model/errors.hpp"

namespace warpsift {

void end_worker(int status) {
  std::fflush(nullptr);
  std::_Exit(status);
}

void Server::serve(const std::string& about) {
  const DeviceInfo info = device_.info();
  emulated_ = info.emulated();
  tell({.kind = ReplyKind::hello, .device = info, .description = target_.describe(), .about = about});
  Features ignored;
  while (true) {
    Request request = next_request();
    switch (request.kind) {
      case RequestKind::plan:
        launchers_.clear();
        plan_ = std::move(*request.plan);
        break;
      case RequestKind::run:
        tell(run(request.entry, *request.value, ignored, request.timeout_scale, request.record));
        break;
      case RequestKind::batch:
        run_batch(request);
        break;
      case RequestKind::fuzz:
        run_fuzzer(*this, std::move(request));
      case RequestKind::show:
        show(request);
      case RequestKind::quit:
        // compute-sanitizer finishes its report in an exit handler, so this must be a normal exit.
        std::exit(0);
      case RequestKind::resume:
      case RequestKind::probe:
        break;
    }
  }
}

Request Server::next_request() {
  while (true) {
    if (auto request = channel_.take<Request>()) return std::move(*request);
    if (!channel_.fill()) end_worker(0);
  }
}

void Server::tell(Reply reply) {
  reply.reached = observer_.take();
  channel_.send(reply);
  if (reply.worker_lost) end_worker(0);
}

Request Server::ask(Reply reply) {
  tell(std::move(reply));
  return next_request();
}

Reply Server::run(const Origin& origin, std::span<uint8_t> counters) {
  drain();
  Started started{origin, counters};
  return run(started);
}

void Server::start(Origin origin, std::span<uint8_t> counters, Done done, std::optional<Case> value) {
  started_.push_back({std::move(origin), counters, std::move(done), std::move(value)});
  if (emulated_ || started_.size() > 1) end_oldest();
}

void Server::drain() {
  while (!started_.empty()) end_oldest();
}

void Server::end_oldest() {
  const auto start = std::chrono::steady_clock::now();
  Started oldest = std::move(started_.front());
  started_.pop_front();
  Reply reply = run(oldest);
  oldest.done(std::move(reply), std::chrono::steady_clock::now() - start);
}

Reply Server::run(Started& started) {
  const Origin& origin = started.origin;
  page_.note(origin);
  Features features = observer_.begin_case(origin.entry, started.counters);
  if (!started.value) started.value = case_at(plan_, origin);
  Reply reply = run(origin.entry, *started.value, features, 1);
  observer_.end_case(features);
  if (reply.verdict->failure) page_.note_failure();
  reply.index = origin.index;
  return reply;
}

void Server::work_while_waiting() {
  if (while_waiting_ && !emulated_) while_waiting_();
  if (started_.empty() || started_.front().value) return;
  started_.front().value = case_at(plan_, started_.front().origin);
}

Reply Server::run(std::size_t entry, const Case& value, Features& features, double timeout_scale,
                  const std::string& record) {
  Reply reply{ReplyKind::verdict};
  try {
    std::unique_ptr<TargetLauncher>& launcher = launchers_[entry];
    if (!launcher)
      launcher = std::make_unique<TargetLauncher>(target_, references_, plan_.entries[entry], device_, call_,
                                                  page_, [this] { work_while_waiting(); });
    const auto once = [&] {
      device_.begin_case(plan_.seed, timeout_scale);
      std::optional<Recorder> recorder;
      if (!record.empty()) recorder.emplace(*launcher, record);
      Verdict verdict = run_case(value, plan_.entries[entry].contract,
                                 recorder ? *recorder : static_cast<Launcher&>(*launcher), features);
      launcher->add_remark(verdict);
      return verdict;
    };
    reply.verdict = configurations_.under_each([&] { return in_both_orders(once); });
  } catch (const CannotRun& error) {
    reply.verdict = {Outcome::not_runnable, {}, error.what()};
    reply.entry_unusable = true;
  } catch (const schema::Mistake& mistake) {
    const std::string text = fmt::format("the reference of {} {}", value.op, mistake.what());
    // Under --in-process there is no supervisor to hear of it.
    fmt::print(stderr, "{}\n", text);
    channel_.send(Reply{.kind = ReplyKind::bad_definition, .text = text});
    end_worker(exit_bad_input);
  }
  reply.worker_lost = device_.is_unusable();
  return reply;
}

Verdict Server::in_both_orders(const std::function<Verdict()>& once) {
  device_.take_collision();
  Verdict verdict = once();
  const std::optional<Failure> collision = device_.take_collision();
  if (!collision || !verdict.ran()) return verdict;
  device_.reverse_collisions(true);
  BOOST_SCOPE_EXIT_ALL(this) { device_.reverse_collisions(false); };
  const Verdict reversed = once();
  if (!reversed.ran() || verdict.failure.has_value() == reversed.failure.has_value()) return verdict;
  return Verdict::fail(*collision);
}

void Server::show(const Request& request) {
  Features ignored;
  Verdict verdict;
  for (int64_t i = 0; i < request.count && verdict.ran() && !verdict.failure; ++i)
    verdict = *run(request.entry, *request.value, ignored, 1).verdict;
  end_worker(show_verdict(verdict, request.count));
}

void Server::run_batch(const Request& request) {
  // On a GPU, watching would slow every launch and add only a count to the report.
  if (emulated_) observer_.watch_launches();
  const auto entry = static_cast<std::size_t>(request.entry);
  const int64_t end = request.first + request.count;
  const auto report = [this](const Reply& reply, std::chrono::nanoseconds) {
    if (reply.verdict->failure || reply.entry_unusable) {
      ask(reply);
    } else if (reply.verdict->outcome != Outcome::passed || reply.verdict->is_worth_telling()) {
      tell(reply);
    }
  };
  int64_t index = request.first;
  for (; index < end && !page_.stop; ++index) start({entry, index}, {}, report);
  if (page_.stop) index -= std::ssize(std::exchange(started_, {}));
  drain();
  tell({.kind = ReplyKind::done, .index = index});
}

}  // namespace warpsift
