// The code that runs is the code for the reported device, and the machine's faults are never findings.
#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "emulator/device_code.hpp"
#include "harness/shared/cuda_errors.hpp"
#include "tests/catch.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;

namespace {

std::string faults_plugin(const std::string& variant = "") {
  return build_folder() / "tests/lib" / ("device_faults" + variant + ".so");
}

/// Checks one entry point of device_faults.cu, whose launcher may report the CUDA error `error`.
Ran check_fault(const std::string& device, const std::string& entry, int error = 0,
                const std::string& variant = "") {
  const Words flags{"--entry", entry, "--cases", "40", "--max-elements", "500", "--jobs", "1", "--fail-fast"};
  return Scratch().search("check", faults_plugin(variant), device, flags, std::to_string(error));
}

/// Checks device_faults.cu with the worker's code for a GPU. Found first, the emulator's libraries pass for
/// one.
Ran check_as_gpu(const Scratch& scratch, const std::string& device, const std::string& flags) {
  const std::string emulator = build_folder() / "lib/warpsift/emulator";
  const std::string loader =
      device == "cpu" ? fmt::format("LD_LIBRARY_PATH='{0}:{0}/driver':$LD_LIBRARY_PATH", emulator) : "";
  return scratch.shell(fmt::format("{} '{}' check --target '{}' --device cuda --jobs 1 --corpus . {}", loader,
                                   program(), faults_plugin(), flags));
}

std::string only_rule(const Ran& ran) {
  REQUIRE((ran.exit_code == 1 && ran.report.findings.size() == 1));
  return ran.report.findings[0].failure.rule;
}

bool blames_machine(const Ran& ran) { return ran.exit_code == 3 && ran.report.findings.empty(); }

/// The architecture of the device alone, such as 90.
int architecture_of(const Ran& ran) { return std::stoi(ran.report.device.architecture.substr(3)); }

int code_in(const std::string& message, bool on_device = true) {
  const CudaError* const error = cuda_error_in(message, on_device);
  return error != nullptr ? error->code : 0;
}

}  // namespace

TEST_ON_BOTH_DEVICES(runs_own_branches, "A device runs the branches for its own architecture") {
  const Ran right = check_fault(device, "by_capability");
  CHECK(right.exit_code == 0);
  if (device == "cpu") CHECK(right.report.device.architecture == "sm_90");

  const Ran wrong = check_fault(device, "hopper_overrun");
  if (architecture_of(wrong) >= 90) {
    CHECK(only_rule(wrong) == "out-of-bounds");
  } else {
    CHECK(wrong.exit_code == 0);
  }
}

TEST_ON_BOTH_DEVICES(large_guards, "The GPU's own guards see the last element of a large tensor") {
  const auto check = [&](const std::string& entry, const char* dtype, int vocab) {
    return check_as_gpu(
        Scratch(), device,
        fmt::format("--entry {} --contract dtypes={} --contract limits.rows.values=1 --contract "
                    "limits.vocab.values={} --cases 2 --shrink-time 0.1s",
                    entry, dtype, vocab));
  };
  // The last float16 is in the high half of a word, or in the low half of one that ends in the guard band.
  for (const auto& [dtype, vocab] : {std::pair{"float32", 32769}, {"float16", 65538}, {"float16", 65537}}) {
    CAPTURE(dtype, vocab);
    const std::string last = fmt::format("[0, {}]", vocab - 1);
    CHECK(check("copies_all", dtype, vocab).exit_code == 0);
    CHECK(check("skips_last", dtype, vocab).says("out" + last + " was never written"));
    CHECK(
        check("changes_last", dtype, vocab).says("logits" + last + " is an input, and the call changed it"));
  }
}

TEST_ON_BOTH_DEVICES(large_fills, "The GPU fills a large input with the bits that the host gives it") {
  const std::string cases = device == "cpu" ? "24" : "3000";
  Scratch by_gpu;
  Scratch by_host;
  REQUIRE(
      check_as_gpu(by_gpu, device, "--entry hashes_input --max-elements 65536 --cases " + cases).exit_code ==
      0);
  const Words flags{"--entry", "hashes_input", "--max-elements", "65536", "--cases", cases, "--jobs", "1"};
  REQUIRE(by_host.search("check", faults_plugin(), "cpu", flags).exit_code == 0);
  const std::string hashes = by_host.shell("cat hashes").output;
  CHECK(std::ranges::count(hashes, '\n') >= std::stoi(cases));
  CHECK((by_gpu.shell("cat hashes").output == hashes));
}

TEST_CASE("The emulator presents itself as sm_80 to a plugin with no newer PTX") {
  for (const char* entry : {"by_capability", "hopper_overrun"}) {
    const Ran ran = check_fault("cpu", entry, 0, "_sm80");
    CHECK((ran.exit_code == 0 && ran.report.device.architecture == "sm_80"));
  }
}

TEST_CASE("The emulator has the limits of the architecture that it presents") {
  CHECK(check_fault("cpu", "big_shared").exit_code == 0);
  CHECK(only_rule(check_fault("cpu", "big_shared", 0, "_sm80")) == "refused");
}

TEST_CASE("A GPU's report says when its code was compiled for an older architecture", "[gpu]") {
  if (!has_gpu()) return;
  const Ran ran = check_fault("cuda", "syncs_warp", 0, "_sm80");
  CHECK(ran.report.device.architecture == device_code::architecture_name(architecture_of(ran), 80));
  if (architecture_of(ran) == 90)
    CHECK(check_fault("cuda", "syncs_warp").report.device.architecture == "sm_90");
}

TEST_CASE("A plugin's fat binaries tell which code each GPU would run") {
  // The plugins bind to the emulator's runtime by its soname.
  const std::string runtime = build_folder() / "lib/warpsift/emulator/libcudart.so.13";
  REQUIRE(dlopen(runtime.c_str(), RTLD_NOW) != nullptr);
  const auto name_on = [](uint32_t gpu, const std::string& plugin) {
    REQUIRE(dlopen(plugin.c_str(), RTLD_NOW) != nullptr);
    std::vector<device_code::LoadedUnit> units = device_code::loaded_units();
    std::erase_if(units, [&](const device_code::LoadedUnit& unit) { return unit.library != plugin; });
    return device_code::architecture_name(gpu, device_code::oldest_code_on(gpu, units));
  };
  CHECK(name_on(80, faults_plugin()) == "sm_80");
  CHECK(name_on(89, faults_plugin()) == "sm_89 with code compiled for sm_80");
  CHECK(name_on(90, faults_plugin()) == "sm_90");
  CHECK(name_on(100, faults_plugin()) == "sm_100 with code compiled for sm_90");
  CHECK(name_on(90, faults_plugin("_sm80")) == "sm_90 with code compiled for sm_80");
}

TEST_ON_BOTH_DEVICES(too_new_code, "A plugin with no code for the device is exit 3") {
  const Ran ran = check_fault(device, "syncs_warp", 0, "_sm120");
  const bool runs = !ran.report.device.architecture.empty() && architecture_of(ran) >= 120;
  CHECK((runs ? ran.exit_code == 0 : blames_machine(ran)));
}

TEST_ON_BOTH_DEVICES(launcher_reports,
                     "A launcher's CUDA error is a finding unless the machine is at fault") {
  for (int code = 1; code < 1000; ++code) {
    const CudaError* const error = cuda_error(code);
    if (error == nullptr || error->cause == ErrorCause::kernel) continue;
    CAPTURE(code);
    CHECK(blames_machine(check_fault(device, "launcher_error", code)));
  }
  // These are an invalid argument, too many resources for a launch and a leak of tensor memory.
  for (const int code : {1, 701, 721})
    CHECK(only_rule(check_fault(device, "launcher_error", code)) == "refused");
  CHECK(check_fault(device, "launcher_error").exit_code == 0);
}

TEST_CASE("An old driver is no finding in a capture, or when the launcher prints it and exits") {
  constexpr int old_driver = 222;
  constexpr int invalid_argument = 1;
  CHECK(blames_machine(check_fault("cpu", "capture_error", old_driver)));
  CHECK(only_rule(check_fault("cpu", "capture_error", invalid_argument)) == "capture");
  CHECK(blames_machine(check_fault("cpu", "prints_and_exits", old_driver)));
  CHECK(only_rule(check_fault("cpu", "prints_and_exits", invalid_argument)) == "process-died");
}

TEST_CASE("A kernel's fault stays a finding when its launcher then reports the machine") {
  CHECK(only_rule(check_fault("cpu", "faults_first", 2)) == "out-of-bounds");
}

TEST_CASE("A worker is replaced after a sticky error, and kept after another") {
  const auto reuses_worker = [](int code) {
    Scratch scratch;
    const Words flags{"--entry", "once_a", "--entry", "once_b", "--cases", "3", "--jobs", "1"};
    const Ran ran = scratch.search("check", faults_plugin(), "cpu", flags, std::to_string(code));
    REQUIRE(ran.report.entries.size() == 2);
    return exists(scratch / "reused");
  };
  for (const int sticky : {226, 721, 810, 911}) {
    CAPTURE(sticky);
    CHECK_FALSE(reuses_worker(sticky));
  }
  CHECK(reuses_worker(222));
}

TEST_CASE("A CUDA error is recognised by its description, its name or its number") {
  CHECK(code_in("RuntimeError: CUDA error: no kernel image is available for execution on the device") == 209);
  CHECK(code_in("RuntimeError: Triton Error [CUDA]: out of memory", false) == 2);
  CHECK(code_in("TopKMaskLogits failed with error code out of memory") == 2);
  CHECK(code_in("CUDADriverError: CUDA_ERROR_UNSUPPORTED_PTX_VERSION") == 222);
  CHECK(code_in("launch failed: cudaErrorInsufficientDriver") == 35);
  CHECK(code_in("cuMemcpyDtoHAsync_v2 returned CUDA error 810") == 810);
  CHECK(code_in("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`") == 2);
  CHECK(code_in("std::bad_alloc", false) == 2);
}

TEST_CASE("A target's own message is not taken for a fault of the machine") {
  CHECK(code_in("ValueError: Out of memory! No free blocks are available.", false) == 0);
  CHECK(code_in("my_kernel: unknown error") == 0);
  CHECK(code_in("CUDA error 201") == 0);
  CHECK(code_in("Traceback (most recent call last):\n    allow(cudaErrorNoDevice)\nIndexError: 3") == 0);
  CHECK(code_in("CUDA error: out of memory\nafter cudaErrorIllegalAddress") == 700);

  const std::string warning = "CUDA driver version is insufficient for CUDA runtime version\n";
  CHECK(gave_up_on_machine(W_EXITCODE(0, SIGABRT), warning));
  CHECK_FALSE(gave_up_on_machine(W_EXITCODE(0, SIGSEGV), warning));
  CHECK_FALSE(gave_up_on_machine(W_EXITCODE(1, 0), warning + "going on without it\nrow 3 is too long\n"));
}

TEST_CASE("fuzz --sanitize finds a race within a warp", "[gpu]") {
  if (!has_gpu()) return;
  const auto fuzz = [](const std::string& entry) {
    const Words flags{"--entry", entry, "--sanitize", "--fail-fast", "--time", "30s", "--shrink-time", "2s"};
    return Scratch().search("fuzz", faults_plugin(), "cuda", flags);
  };
  CHECK(only_rule(fuzz("races_in_warp")) == "racecheck-shared-memory");
  const Ran twin = fuzz("syncs_warp");
  CHECK((twin.exit_code == 0 && twin.report.entries.at(0).reach->sanitized > 0));
}
