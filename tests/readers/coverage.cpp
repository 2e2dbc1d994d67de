// libFuzzer does not take GCC's coverage callback, so the linker sends it here, to count in libFuzzer's extra
// counters.
#include <cstdint>

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << 15];

extern "C" __attribute__((no_sanitize("address", "undefined"))) void __wrap___sanitizer_cov_trace_pc() {
  const auto here = reinterpret_cast<uintptr_t>(&__wrap___sanitizer_cov_trace_pc);
  ++counters[(reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - here) / 4 % sizeof counters];
}
