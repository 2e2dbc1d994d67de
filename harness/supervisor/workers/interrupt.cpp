#include "harness/supervisor/workers/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace warpsift {
namespace {

// This is a global because a signal handler takes no context.
std::atomic<bool> signalled{false};

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

bool interrupted() { return signalled; }

}  // namespace warpsift
