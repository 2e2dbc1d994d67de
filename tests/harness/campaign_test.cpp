// The parts of a campaign that decide where to look: edges, workers and compute-sanitizer.
#include "harness/supervisor/search/bisection.hpp"
#include "harness/supervisor/search/worker_assignment.hpp"
#include "harness/supervisor/workers/sanitizer.hpp"
#include "tests/catch.hpp"
#include "tests/harness/command.hpp"

using namespace warpsift;
using namespace warpsift::test;

namespace {

/// The first value past each edge of a launcher.
std::vector<int64_t> edges_of(const std::function<KernelUse(int64_t)>& launch) {
  Bisection bisection(1, 1 << 18);
  while (const auto size = bisection.wanted()) bisection.learn(*size, Signature{launch(*size)});
  std::vector<int64_t> edges;
  for (const Bisection::Edge& edge : bisection.edges()) edges.push_back(edge.above);
  return edges;
}

}  // namespace

TEST_CASE("Bisection finds each size at which the kernel or its block changes") {
  const auto launch = [](int64_t size) {
    return KernelUse{size > 57508 ? "split" : "whole", 1, size > 1000 ? 1024 : 128};
  };
  CHECK(edges_of(launch) == std::vector<int64_t>{1001, 57509});
}

TEST_CASE("Neither a vector width nor shared memory that grows evenly is an edge") {
  CHECK(edges_of([](int64_t size) {
          return KernelUse{size % 4 == 0 ? "vector" : "scalar", 1, 256};
        }).empty());
  CHECK(edges_of([](int64_t size) { return KernelUse{"cached", 1, 256, 256, 4 * size}; }).empty());
}

TEST_CASE("A grid has an edge where it first splits a row, and where it stops growing") {
  const auto tiled = [](int64_t size) {
    return KernelUse{"tiled", 1, 256, 256, 0, {std::min<int64_t>((size + 1791) / 1792, 32), 1, 1}};
  };
  CHECK(edges_of(tiled) == std::vector<int64_t>{1793, 31 * 1792 + 1});
  CHECK(edges_of([](int64_t size) { return KernelUse{"by rows", 1, 256, 256, 0, {size, 1, 1}}; }).empty());
}

TEST_CASE("An edge of the vector kernel is found, although the sizes beside it take the scalar kernel") {
  CHECK(edges_of([](int64_t size) {
          return size % 4 != 0 ? KernelUse{"scalar", 1, 256} : KernelUse{"vector", 1, size > 512 ? 256 : 64};
        }) == std::vector<int64_t>{513});
}

TEST_CASE("A night uses every core and GPU, with one worker on each GPU for the small cases") {
  const Plan plan{.max_elements = 1 << 24};
  const std::vector<WorkerAssignment> assignments =
      assign_workers({.cores = 16, .gpus = 4, .time = Seconds(3600)}, plan);
  REQUIRE(assignments.size() == 16);
  for (int gpu = 0; gpu < 4; ++gpu) {
    CHECK(std::ranges::count(assignments, WorkerAssignment{gpu, SizeClass::small}) == 1);
    CHECK(std::ranges::count(assignments, WorkerAssignment{gpu, SizeClass::large}) == 3);
  }
  CHECK(assign_workers({.cores = 16, .gpus = 2}, plan) ==
        std::vector<WorkerAssignment>{{0, SizeClass::mixed}, {1, SizeClass::mixed}});
}

TEST_CASE("compute-sanitizer's errors become findings, and its own troubles do not") {
  const auto verdict = read_sanitizer_output(R"(========= COMPUTE-SANITIZER
half a line========= Invalid __global__ read of size 4 bytes
=========     at mask_kernel(Mask)+0x1a0 in broken.cu:88
=========     by thread (0,0,0) in block (0,0,0)
========= ERROR SUMMARY: 1 error)");
  REQUIRE((verdict && verdict->failure));
  CHECK(verdict->failure->rule == "memcheck-out-of-bounds");
  CHECK(verdict->failure->summary.find("broken.cu:88") != std::string::npos);
  CHECK_FALSE(read_sanitizer_output("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors"));
  CHECK(read_sanitizer_output("========= Error: Device not supported")->outcome == Outcome::not_runnable);
}

TEST_CASE("racecheck's warning of a race within a warp is a finding, and its other warnings are not") {
  const auto verdict = read_sanitizer_output(R"(========= Warning: Maximum number of hazards reached.
========= Warning: Race reported between Write access at exchange()+0xf0 in warp.cu:40
=========     and Read access at exchange()+0x280 in warp.cu:46 [4 hazards])");
  REQUIRE((verdict && verdict->failure));
  CHECK(verdict->failure->rule == "racecheck-shared-memory");
  CHECK(verdict->failure->summary.starts_with("racecheck: Race reported between Write access"));
  CHECK_FALSE(read_sanitizer_output("========= Warning: This option is not supported, and is ignored"));

  const Words words = under_sanitizer({{"worker"}}, Sanitizer::racecheck).arguments;
  CHECK(*std::next(std::ranges::find(words, "--print-level")) == "warn");
}

TEST_CASE("Under compute-sanitizer torch's caching allocator is off") {
  for (const Sanitizer tool : all_sanitizers)
    CHECK(under_sanitizer({{"worker"}}, tool).environment.at("PYTORCH_NO_CUDA_MEMORY_CACHING") == "1");
}

TEST_CASE("fuzz --sanitize without a GPU is exit 3") {
  const Ran ran = Scratch().search("fuzz", broken_plugin(), "cpu", {"--sanitize"});
  CHECK((ran.exit_code == 3 && ran.says("--sanitize needs a GPU")));
}

TEST_CASE("fuzz --sanitize finds a stray read that changes no result", "[gpu]") {
  if (!has_gpu()) return;
  Scratch scratch;
  const Words flags{"--sanitize", "--fail-fast", "--shrink-time", "2s"};
  const Ran ran = scratch.search("fuzz", broken_plugin(), "cuda", flags, "peeks");
  REQUIRE(ran.report.findings.size() == 1);
  CHECK(ran.report.findings[0].failure.rule == "memcheck-out-of-bounds");
  CHECK(scratch.shell("BUGS=peeks " + ran.report.findings[0].replay).exit_code == 1);
}

TEST_CASE("CUPTI shows the edge at which a launch changes", "[gpu]") {
  if (!has_gpu()) return;
  const Ran ran = Scratch().search("fuzz", broken_plugin(), "cuda", {"--time", "10s"}, "switches");
  const std::vector<PathEdge>& edges = ran.report.entries.at(0).reach->edges;
  REQUIRE(edges.size() == 1);
  CHECK(edges[0].above == 38);
}
