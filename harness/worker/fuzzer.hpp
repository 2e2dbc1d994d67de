#pragma once

#include "harness/worker/server.hpp"

namespace warpsift {

/// Hands the process to libFuzzer, which fuzzes every entry point of the plan until the supervisor says stop.
[[noreturn]] void run_fuzzer(Server& server, Request request);

}  // namespace warpsift
