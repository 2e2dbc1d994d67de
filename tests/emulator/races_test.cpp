// What orders memory and what does not. Each kernel of plugins/races.cu has a correct twin.
#include <set>

#include "tests/catch.hpp"
#include "tests/emulator/support.hpp"

namespace warpsift::emulator::testing {
namespace {

constexpr uint64_t race_step_budget = 1 << 26;

TakenFault run_racer(const char* kernel, unsigned blocks, int broken, uint64_t seed) {
  const Buffer<int> data(1024);
  warpsift_emulator_configure(seed, race_step_budget);
  launch(kernel, {blocks, 64}, data.data, broken);
  return take_fault();
}

TEST_CASE("Each missing step of synchronisation is found under every schedule, and its twin passes",
          "[emulator]") {
  struct Defect {
    const char* kernel;
    unsigned blocks;
    warpsift_emulator_fault kind;
    const char* words;
  };
  const char* const unreleased = "with no release and acquire between";
  const Defect defects[] = {
      {"exchange_across_shuffle", 1, WARPSIFT_EMULATOR_RACE, "no __syncwarp or barrier between"},
      {"overwrite_across_shuffle", 1, WARPSIFT_EMULATOR_RACE, "no __syncwarp or barrier between"},
      {"sync_of_other_lanes", 1, WARPSIFT_EMULATOR_RACE, "no __syncwarp or barrier between"},
      {"volatile_warp_sum", 1, WARPSIFT_EMULATOR_RACE, "no __syncwarp or barrier between"},
      {"barrier_of_other_warps", 1, WARPSIFT_EMULATOR_RACE, "with no barrier between"},
      {"arrival_without_wait", 1, WARPSIFT_EMULATOR_RACE, "with no barrier between"},
      {"count_read_early", 1, WARPSIFT_EMULATOR_RACE, "atomically update"},
      {"lane_outside_its_mask", 1, WARPSIFT_EMULATOR_DIVERGENT_BARRIER,
       "0x0000ffff, which leaves out its own"},
      {"masks_that_differ", 1, WARPSIFT_EMULATOR_DIVERGENT_BARRIER, "names those of 0xffff0000"},
      {"undeclared_alignment", 1, WARPSIFT_EMULATOR_MISALIGNED, "of shared variable cells"},
      {"warps_exchange_in_global", 1, WARPSIFT_EMULATOR_GLOBAL_RACE, "of an allocation of 4096 bytes"},
      {"unused_racing_load", 1, WARPSIFT_EMULATOR_GLOBAL_RACE, "with no barrier between"},
      {"peek_before_atomic", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, "atomically update"},
      {"blocks_write_one_variable", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, "of a device variable"},
      {"count_without_fence", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"writer_without_barrier", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"fence_for_one_block", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"cached_load_after_flag", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"relaxed_signal", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"signal_for_one_block", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"relaxed_wait", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"lock_without_fence", 4, WARPSIFT_EMULATOR_GLOBAL_RACE, unreleased},
      {"copy_without_wait", 1, WARPSIFT_EMULATOR_PENDING_COPY, "with no wait for the copy between"},
      {"wait_for_older_group", 1, WARPSIFT_EMULATOR_PENDING_COPY, "began to copy"},
      {"bulk_copy_without_wait", 1, WARPSIFT_EMULATOR_PENDING_COPY, "began to copy"},
  };
  for (const Defect& defect : defects) {
    CAPTURE(defect.kernel);
    check_twins(defect.kind, defect.words, [&](int broken, uint64_t seed) {
      return run_racer(defect.kernel, defect.blocks, broken, seed);
    });
  }
}

TEST_CASE("Lanes that wait for each other through volatile shared memory do not race", "[emulator]") {
  for (uint64_t seed = 0; seed < 4; ++seed)
    CHECK(run_racer("volatile_relay", 1, 0, seed).kind == WARPSIFT_EMULATOR_NO_FAULT);
}

TEST_CASE("A launch that is repeated for a harmless race changes memory once", "[emulator][hardware]") {
  const Buffer<int> data(1024);
  launch("unused_racing_load", {1, 64}, data.data, 0);
  CHECK(data.read()[31] == 1);
}

TEST_CASE("Bulk copies move bytes to shared memory and back", "[emulator][hardware]") {
  const Buffer<int> data(std::vector<int>(64, 7));
  launch("bulk_copy_without_wait", {1, 64}, data.data, 0);
  CHECK(data.read() == std::vector<int>(64, 8));
}

TEST_CASE("Stores to one shared word only collide if the kernel is known to store copies", "[emulator]") {
  const PtxKernel kernel(".shared .b32 word; .reg .b32 own; mov.u32 own, %tid.x; st.shared.b32 [word], own;");
  const auto fault = [&] {
    try_launch(kernel.handle, {1, 64}, nullptr);
    return take_fault().kind;
  };
  CHECK(fault() == WARPSIFT_EMULATOR_RACE);
  warpsift_emulator_take_collision(nullptr);
  warpsift_emulator_expect_copies(kernel.handle);
  CHECK(fault() == WARPSIFT_EMULATOR_NO_FAULT);
  CHECK(warpsift_emulator_take_collision(nullptr) == WARPSIFT_EMULATOR_RACE);
}

TEST_CASE("Writes of two blocks to one word collide, and can land in either order", "[emulator]") {
  const auto survivor = [](int stride, int first_wins) {
    const Buffer<int> data(64);
    warpsift_emulator_take_collision(nullptr);
    warpsift_emulator_keep_first_writes(first_wins);
    warpsift_emulator_configure(0, race_step_budget);
    launch("write_own_index", {2, 64}, data.data, stride);
    warpsift_emulator_keep_first_writes(0);
    CHECK((warpsift_emulator_take_collision(nullptr) == WARPSIFT_EMULATOR_GLOBAL_RACE) == (stride == 0));
    return data.read()[0];
  };
  CHECK(survivor(0, 0) + survivor(0, 1) == 1 + 2);
  CHECK(survivor(32, 0) + survivor(32, 1) == 1 + 1);
}

TEST_CASE("A programmatic dependent must wait before it touches what the kernel ahead wrote", "[emulator]") {
  enum Wait { never, before, after };
  const auto fault_of = [](bool follows_writer, int wait, int offset = 0) {
    const Buffer<int> data(1024);
    if (follows_writer) launch("write_own_index", {1, 32}, data.data, 0);
    cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{1, 32, 0, nullptr, &overlap, 1};
    int* first = data.data + offset;
    void* arguments[] = {&first, &wait};
    succeed(cudaLaunchKernelExC(&config, plugin_symbol("dependent_copy"), arguments));
    return take_fault();
  };
  CHECK(fault_of(true, before).kind == WARPSIFT_EMULATOR_NO_FAULT);
  CHECK(fault_of(true, after).mentions("reads byte 0 of an allocation of 4096 bytes before any griddep"));
  CHECK(fault_of(true, never).kind == WARPSIFT_EMULATOR_EARLY_ACCESS);
  CHECK(fault_of(true, never, 32).kind == WARPSIFT_EMULATOR_NO_FAULT);
  // In an engine, some kernel makes the inputs that come from a copy here.
  CHECK(fault_of(false, before).kind == WARPSIFT_EMULATOR_NO_FAULT);
  CHECK(fault_of(false, never).mentions("never executes griddepcontrol.wait"));
}

TEST_CASE("Even one warp's float atomics land in an order that the seed decides", "[emulator]") {
  std::set<float> sums;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Buffer<float> sum(1);
    warpsift_emulator_configure(seed, race_step_budget);
    launch("add_floats", {1, 32}, sum.data);
    sums.insert(sum.read()[0]);
  }
  CHECK(sums.size() > 1);
}

TEST_CASE("A value from a lane that takes no part is garbage", "[emulator]") {
  const Buffer<int> data(16);
  launch("shuffle_from_absent_lane", {1, 32}, data.data);
  const std::vector<int> values = data.read();
  CHECK(values[7] == 0);
  CHECK(values[8] > 1 << 30);
  CHECK(values[9] < 0);
}

}  // namespace
}  // namespace warpsift::emulator::testing
