// Whole kernels that nvcc compiled, and the faults that broken ones must raise.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <set>
#include <span>
#include <tuple>

#include "tests/catch.hpp"
#include "tests/emulator/support.hpp"

namespace warpsift::emulator::testing {
namespace {

constexpr uint64_t step_budget = 1 << 26;

template <class T = int, class Value>
std::vector<T> table(int count, Value value) {
  std::vector<T> values;
  for (int i = 0; i < count; ++i) values.push_back(static_cast<T>(value(i)));
  return values;
}

TEST_CASE("Threads of a three-dimensional launch fill warps in order", "[emulator][hardware]") {
  const Buffer<int> out(12 * 70);
  launch("positions", {{2, 3, 2}, {5, 7, 2}}, out.data);
  CHECK(out.read() == table(12 * 70, [](int i) { return i / 70 * 1000 + i % 70 % 32; }));
}

TEST_CASE("Shuffles stay within their segment", "[emulator][hardware]") {
  const int width = GENERATE(8, 32);
  const Buffer<int> out(128);
  launch("shuffles", {1, 32}, out.data, width);
  CHECK(out.read() == table(128, [=](int i) {
          const int lane = i % 32;
          const int own = lane % width;
          return std::array{own >= 3 ? lane - 3 : lane, own + 3 < width ? lane + 3 : lane, lane ^ 5,
                            lane - own + 7 * lane % width}[i / 32];
        }));
}

TEST_CASE("Votes, matches and reductions count only their members", "[emulator][hardware]") {
  const Buffer<unsigned> out(160);
  launch("votes", {1, 32}, out.data);
  CHECK(out.read() == table<unsigned>(160, [](int i) {
          const bool low = i % 32 < 16;
          const unsigned half = low ? 0xffff : 0xffff0000;
          return std::array{0x49249249 & half, low ? 1U : 2U, 0x11111111U << i % 4 & half, low ? 120U : 376U,
                            low ? -15U : -31U}[i / 32];
        }));
}

TEST_CASE("Lanes meet at shuffles in different branches", "[emulator][hardware]") {
  const Buffer<int> out(33);
  launch("shuffle_in_both_branches", {1, 32}, out.data);
  CHECK(out.read() == table(33, [](int i) { return i == 32 ? 16 : (i % 2 == 0 ? 200 : 100) + (i ^ 1); }));
}

TEST_CASE("Lanes reconverge after a divergent loop", "[emulator][hardware]") {
  const Buffer<unsigned> steps(33);
  const Buffer<unsigned> active(32);
  launch("collatz", {1, 32}, steps.data, active.data);
  std::vector<unsigned> expected(33);
  for (int lane = 0; lane < 32; ++lane) {
    for (int n = lane + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) {
      ++expected[lane];
      expected[32] += n % 2;
    }
  }
  CHECK(steps.read() == expected);
  CHECK(active.read() == std::vector<unsigned>(32, 0xffffffff));
}

TEST_CASE("A barrier takes votes, and does not wait for threads that have exited", "[emulator][hardware]") {
  const Buffer<int> out(200);
  launch("barrier_votes", {1, 200}, out.data, 200);
  CHECK(out.read() == std::vector<int>(200, 6710));
  launch("barrier_votes", {1, 200}, out.data, 40);
  CHECK(out.read()[39] == 1401);
}

TEST_CASE("Named barriers pass values between two warps", "[emulator][hardware]") {
  const Buffer<int> out(32);
  launch("producer_consumer", {1, 128}, out.data, 10);
  CHECK(out.read() == table(32, [](int lane) { return 45 * (31 - lane); }));
}

TEST_CASE("Spinning lanes and blocks let those run that they wait for", "[emulator][hardware]") {
  const Buffer<int> count(1);
  launch("locked_count", {1, 96}, count.data);
  CHECK(count.read()[0] == 96);
  const Buffer<int> baton(1);
  launch("relay", {100, 64}, baton.data);
  CHECK(baton.read()[0] == 100);
  const Buffer<int> arrivals(1);
  launch("wait_at_barriers", {100, 64}, arrivals.data);
  CHECK(arrivals.read()[0] == 100);
}

TEST_CASE("Atomics apply every lane's update", "[emulator][hardware]") {
  const Buffer<int> integers(5);
  const Buffer<float> sum(1);
  const Buffer<uint16_t> halves(2);
  launch("atomics", {1, 64}, integers.data, sum.data, halves.data);
  CHECK(integers.read() == std::vector{-58, -1, 4, 6, 64});
  CHECK(sum.read()[0] == 16);
  CHECK(halves.read() == std::vector<uint16_t>{0x5400, 0xd000});
}

TEST_CASE("Device functions take structures and generic pointers", "[emulator][hardware]") {
  struct Pair {
    char small;
    double large;
  };
  const Buffer<int> global(table(8, [](int i) { return i * i; }));
  const Buffer<double> out(40);
  launch("calls", {1, 40}, out.data, global.data, Pair{2, 0.5});
  CHECK(out.read() == table<double>(40, [](int thread) {
          const int i = thread % 8;
          return 3 * (0.5 + std::array{thread * i * i, 1000 * i, i * i}[thread % 3]);
        }));
}

TEST_CASE("The device's math library gives the host's results", "[emulator][hardware]") {
  const std::vector<float> inputs = table<float>(32, [](int i) { return 0.125 + i * 0.25; });
  const Buffer<float> in(inputs);
  const Buffer<float> out(8 * 32);
  launch("library_math", {1, 32}, in.data, out.data);
  const std::vector<float> results = out.read();
  for (size_t i = 0; i < results.size(); ++i) {
    const double x = inputs[i / 8];
    const double expected[] = {
        std::exp(x), std::log(x), std::pow(x, double{1.7F}), std::sin(1e6 * x), std::exp(x), std::exp(x),
        1 / x,       3 * x};
    CAPTURE(x, i % 8);
    CHECK(std::abs(results[i] / expected[i % 8] - 1) < (i % 8 < 5 ? 1e-6 : 1e-3));
  }
}

TEST_CASE("An asynchronous copy reads only the bytes that it names", "[emulator][hardware]") {
  const Buffer<int> in(table(125, [](int i) { return i + 1; }));
  const Buffer<int> out(128);
  launch("async_copy", {1, 32}, in.data, out.data);
  CHECK(out.read() == table(128, [](int i) { return i >= 1 && i <= 3 ? 0 : (31 - i / 4) * 4 + i % 4 + 1; }));
}

TEST_CASE("A kernel's printf reaches standard output", "[emulator][hardware]") {
  std::FILE* captured = std::tmpfile();
  std::fflush(stdout);
  const int original = dup(STDOUT_FILENO);
  dup2(fileno(captured), STDOUT_FILENO);
  try_launch(plugin_symbol("greet"), {1, 1}, 1LL << 40);
  cudaDeviceSynchronize();
  std::fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);
  std::string text(100, ' ');
  std::rewind(captured);
  text.resize(std::fread(text.data(), 1, text.size(), captured));
  std::fclose(captured);
  CHECK(text == "thread 007  2.50 1099511627776 x%\n");
}

TEST_CASE("CUB sorts, reduces and scans", "[emulator][hardware]") {
  const Buffer<float> keys(table<float>(512, [](int i) { return i * 77 % 512 - 256; }));
  const Buffer<float> sum(1);
  launch("block_sort", {1, 128}, keys.data, sum.data);
  CHECK(keys.read() == table<float>(512, [](int i) { return i - 256; }));
  CHECK(sum.read()[0] == 4 * 4950 - 25600);

  std::vector<int> values = table(100'001, [](int i) { return i % 7; });
  const Buffer<int> scanned(values);
  succeed(reinterpret_cast<cudaError_t (*)(int*, int)>(plugin_symbol("device_scan"))(scanned.data, 100'001));
  std::partial_sum(values.begin(), values.end(), values.begin());
  CHECK((scanned.read() == values));
}

TEST_CASE("cuRAND's Philox gives the published answer for a zero key and counter", "[emulator][hardware]") {
  const Buffer<unsigned> out(4);
  launch("philox", {1, 1}, out.data);
  CHECK(out.read() == std::vector<unsigned>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
}

TEST_CASE("A cooperative launch synchronises its grid, if that fits the device", "[emulator][hardware]") {
  Buffer<int> values(table(50, [](int i) { return i; }));
  void* arguments[] = {&values.data};
  const void* kernel = plugin_symbol("rotate_across_grid");
  succeed(cudaLaunchCooperativeKernel(kernel, 50, 64, arguments, 0, nullptr));
  CHECK(values.read() == table(50, [](int i) { return (i + 1) % 50; }));
  cudaLaunchCooperativeKernel(kernel, 1000, 1024, arguments, 0, nullptr);
  CHECK(cudaGetLastError() == cudaErrorCooperativeLaunchTooLarge);
}

/// Each block of a cluster of 4 reads the next one's index from its shared memory.
std::string cluster_rotation(const std::string& before_exit) {
  return R"(.shared .u32 own; .reg .b32 block, rank, address; .reg .b64 at;
      mov.u32 block, %ctaid.x; st.shared.u32 [own], block;
      barrier.cluster.arrive; barrier.cluster.wait;
      mov.u32 rank, %cluster_ctarank; add.u32 rank, rank, 1; rem.u32 rank, rank, 4;
      mov.u32 address, own; mapa.shared::cluster.u32 address, address, rank; ld.shared::cluster.u32 rank, [address];
      ld.param.u64 at, [data]; mad.wide.u32 at, block, 4, at; st.u32 [at], rank;)" +
         before_exit;
}

TEST_CASE("The blocks of a cluster read each other's shared memory", "[emulator][hardware]") {
  const PtxKernel kernel(cluster_rotation("barrier.cluster.arrive; barrier.cluster.wait;"),
                         ".reqnctapercluster 4");
  const Buffer<int> out(12);
  succeed(try_launch(kernel.handle, {12, 96}, out.data));
  CHECK(out.read() == table(12, [](int i) { return i / 4 * 4 + (i + 1) % 4; }));
  CHECK(try_launch(kernel.handle, {6, 96}, out.data) != cudaSuccess);
}

TEST_CASE("An asynchronous store reaches another block, which waits for its bytes", "[emulator][hardware]") {
  const PtxKernel kernel(R"(.shared .align 8 .b32 inbox[2]; .shared .align 8 .b64 landed;
      .reg .b32 rank, other, to, barrier, a, b; .reg .b64 at; .reg .pred over;
      mov.u32 rank, %cluster_ctarank; xor.b32 other, rank, 1; mov.u32 to, inbox; mov.u32 barrier, landed;
      mbarrier.init.shared.b64 [landed], 1; mbarrier.arrive.expect_tx.shared.b64 _, [landed], 8;
      barrier.cluster.arrive; barrier.cluster.wait;
      mapa.shared::cluster.u32 to, to, other; mapa.shared::cluster.u32 barrier, barrier, other; mov.u32 b, 70;
      st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [to], {rank, b}, [barrier];
      again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 over, [landed], 0; @!over bra again;
      ld.shared.v2.b32 {a, b}, [inbox]; add.u32 a, a, b;
      ld.param.u64 at, [data]; mad.wide.u32 at, rank, 4, at; st.u32 [at], a;
      barrier.cluster.arrive; barrier.cluster.wait;)",
                         ".reqnctapercluster 2");
  const Buffer<int> out(2);
  succeed(try_launch(kernel.handle, {2, 1}, out.data));
  CHECK(out.read() == std::vector{71, 70});
}

TEST_CASE("Reading the shared memory of a block that has exited is out of bounds", "[emulator]") {
  const PtxKernel kernel(cluster_rotation(""), ".reqnctapercluster 4");
  const Buffer<int> out(4);
  succeed(try_launch(kernel.handle, {4, 32}, out.data));
  const TakenFault fault = take_fault();
  CHECK(fault.kind == WARPSIFT_EMULATOR_OUT_OF_BOUNDS);
  CHECK(fault.mentions("which has exited"));
}

TakenFault run_twin(const char* kernel, int broken, uint64_t seed) {
  const Buffer<int> data(64);
  warpsift_emulator_configure(seed, 100'000);
  launch(kernel, {1, 64, 256}, data.data, broken);
  warpsift_emulator_configure(0, step_budget);
  return take_fault();
}

TEST_CASE("Each defect raises its fault under every schedule, and its correct twin none", "[emulator]") {
  struct Defect {
    const char* kernel;
    warpsift_emulator_fault kind;
    const char* words;
  };
  const Defect defects[] = {
      {"global_overrun", WARPSIFT_EMULATOR_OUT_OF_BOUNDS,
       "global_overrun at faults.cu:7: thread 63 of block 0 writes 4 bytes at offset 256 of an allocation, "
       "which has 256 bytes"},
      {"global_underrun", WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "at offset -4 of an allocation"},
      {"null_read", WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "at offset 12 of a null pointer"},
      {"shared_overrun", WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "at offset 256 of shared variable first"},
      {"dynamic_shared_overrun", WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "at offset 256 of dynamic shared memory"},
      {"local_overrun", WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "at offset 32 of its local memory"},
      {"misaligned_vector", WARPSIFT_EMULATOR_MISALIGNED, "writes 16 misaligned bytes at offset 4"},
      {"widened_load", WARPSIFT_EMULATOR_MISALIGNED, "reads 16 misaligned bytes at offset 4"},
      {"speculated_loads", WARPSIFT_EMULATOR_RACE, "of shared variable value"},
      {"read_after_write", WARPSIFT_EMULATOR_RACE, "of shared variable values"},
      {"write_after_broadcast", WARPSIFT_EMULATOR_RACE, "byte 0 of shared variable value"},
      {"lanes_exchange", WARPSIFT_EMULATOR_RACE, "no __syncwarp or barrier between"},
      {"many_writers", WARPSIFT_EMULATOR_RACE, "writes byte 0 of shared variable flag"},
      {"neighbouring_bytes", WARPSIFT_EMULATOR_RACE, "of shared variable bytes"},
      {"count_before_clearing", WARPSIFT_EMULATOR_RACE, "atomically update"},
      {"barrier_in_uneven_loop", WARPSIFT_EMULATOR_DIVERGENT_BARRIER, "of the same warp waits at another"},
      {"shuffle_without_all_lanes", WARPSIFT_EMULATOR_DIVERGENT_BARRIER,
       "mask 0xffffffff, but thread 8 waits at"},
      {"different_barriers", WARPSIFT_EMULATOR_DIVERGENT_BARRIER,
       "waits at barrier 1 while thread 32 waits at barrier 2"},
      {"endless_search", WARPSIFT_EMULATOR_NO_PROGRESS, "budget of 100000 warp instructions"},
      {"flag_never_set", WARPSIFT_EMULATOR_NO_PROGRESS, "is still running"},
      {"failed_assertion", WARPSIFT_EMULATOR_TRAP,
       "thread 63 of block 0 fails the assertion `threadIdx.x + broken < 64`"},
      {"trap", WARPSIFT_EMULATOR_TRAP, "traps"},
      {"video_instruction", WARPSIFT_EMULATOR_UNSUPPORTED, "`vshl.u32.u32.u32.clamp`"},
      {"recursion", WARPSIFT_EMULATOR_UNSUPPORTED, "recursion is not implemented"},
  };
  for (const Defect& defect : defects) {
    CAPTURE(defect.kernel);
    check_twins(defect.kind, defect.words,
                [&](int broken, uint64_t seed) { return run_twin(defect.kernel, broken, seed); });
  }
}

TEST_CASE("A spin-wait on a plain load also lets other blocks start", "[emulator]") {
  const Buffer<int> baton(1);
  warpsift_emulator_configure(0, step_budget);
  launch("relay_without_volatile", {100, 64}, baton.data);
  CHECK(baton.read()[0] == 100);
}

TEST_CASE("An unknown modifier is unsupported rather than ignored", "[emulator]") {
  const PtxKernel kernel(".reg .b32 x; min.rainbow.f32 x, x, x;");
  succeed(try_launch(kernel.handle, {1, 1}, nullptr));
  const TakenFault fault = take_fault();
  CHECK(fault.kind == WARPSIFT_EMULATOR_UNSUPPORTED);
  CHECK(fault.mentions(".rainbow"));
}

TEST_CASE("The search for races can be turned off", "[emulator]") {
  warpsift_emulator_detect_races(0);
  const TakenFault fault = run_twin("read_after_write", 1, 0);
  warpsift_emulator_detect_races(1);
  CHECK(fault.kind == WARPSIFT_EMULATOR_NO_FAULT);
}

TEST_CASE("A seed fixes the order of warps and blocks, and another changes it", "[emulator]") {
  const auto order_for = [](uint64_t seed) {
    const Buffer<int> order(16);
    const Buffer<int> count(1);
    warpsift_emulator_configure(seed, step_budget);
    launch("arrival_order", {4, 128}, order.data, count.data);
    return order.read();
  };
  std::set<int> first_warps;
  for (uint64_t seed = 0; seed < 200; ++seed) first_warps.insert(order_for(seed)[0]);
  CHECK(first_warps.size() == 16);
  CHECK(order_for(3) == order_for(3));
  CHECK(order_for(3) != order_for(4));
}

TEST_CASE("Branches are counted, and another path counts elsewhere", "[emulator]") {
  const auto edges_of = [](int broken) {
    std::vector<uint8_t> counters(4096);
    warpsift_emulator_count_branches(counters.data(), counters.size());
    run_twin("trap", broken, 0);
    warpsift_emulator_count_branches(nullptr, 0);
    std::set<size_t> edges;
    for (size_t i = 0; i < counters.size(); ++i) {
      if (counters[i] != 0) edges.insert(i);
    }
    return edges;
  };
  CHECK(edges_of(0).size() == 1);
  CHECK(edges_of(0) == edges_of(0));
  CHECK(edges_of(0) != edges_of(1));
}

TEST_CASE("Comparisons are recorded with their orders and their closest operands", "[emulator]") {
  const PtxKernel kernel(R"(
    .reg .b32 %i, %n; .reg .b64 %data; .reg .pred %long, %inside, %both;
    ld.param.u64 %data, [data];
    ld.global.u32 %n, [%data];
    mov.u32 %i, %tid.x;
    setp.lt.s32 %long, 57344, %n;
    setp.lt.s32 %inside, %i, %n;
    and.pred %both, %long, %inside;
    @%both trap;)");
  const auto recorded = [&](int length) {
    const Buffer<int> data(std::vector{length});
    warpsift_emulator_record_comparisons();
    succeed(try_launch(kernel.handle, {3, 40}, data.data));
    const warpsift_emulator_comparison* first = nullptr;
    const size_t count = warpsift_emulator_take_comparisons(&first);
    std::set<std::tuple<int, int64_t, int64_t, bool>> all;
    for (const auto& each : std::span(first, count))
      all.emplace(each.orders, each.left, each.right, each.uniform);
    return all;
  };
  const auto all = recorded(100);
  CHECK(all.contains({WARPSIFT_EMULATOR_GREATER, 57344, 100, true}));
  CHECK(all.contains({WARPSIFT_EMULATOR_LESS, 39, 100, false}));
  CHECK(all.contains({WARPSIFT_EMULATOR_LESS, 1, 65535, true}));
  constexpr int every_order = WARPSIFT_EMULATOR_LESS | WARPSIFT_EMULATOR_EQUAL | WARPSIFT_EMULATOR_GREATER;
  CHECK(std::get<0>(*recorded(20).rbegin()) == every_order);
}

}  // namespace
}  // namespace warpsift::emulator::testing
