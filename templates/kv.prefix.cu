// A warpsift target for kv.prefix. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/kv.md for the verbs.
#include <algorithm>
#include <map>
#include <numeric>
#include <vector>
#include <warpsift/plugin.hpp>

using warpsift::plugin::Call;

/// A planner that runs on the host and shares no blocks. Call your prefix cache in `step` and `finish`.
class Planner {
 public:
  void operator()(const Call& call) {
    if (call.verb() == "reset") reset(call);
    if (call.verb() == "add") requests_[number(call, "request")] = {number(call, "prompt_length")};
    if (call.verb() == "step") step(call);
    if (call.verb() == "finish") finish(number(call, "request"));
    if (call.verb() == "free_blocks") *list(call, "free") = free_.size();
  }

 private:
  struct Request {
    int64_t prompt_length = 0;
    int64_t computed = 0;
    std::vector<int64_t> blocks;
  };

  static int64_t number(const Call& call, const char* name) { return call[name].scalar<int64_t>(); }
  static int64_t* list(const Call& call, const char* name) { return call[name].data<int64_t>(); }

  void reset(const Call& call) {
    block_size_ = number(call, "block_size");
    requests_.clear();
    free_.resize(number(call, "blocks"));
    std::iota(free_.begin(), free_.end(), 0);
  }

  /// The outputs are lists of varying length. A list ends where its unwritten elements begin.
  void step(const Call& call) {
    int64_t* const scheduled = list(call, "scheduled");
    int64_t* slots = list(call, "token_slots");
    size_t rows = 0;
    size_t width = 0;
    for (int64_t i = 0; i < call["requests"].size(0); ++i) {
      Request& request = requests_.at(list(call, "requests")[i]);
      const int64_t start = request.computed;
      const int64_t count =
          std::max<int64_t>(1, std::min(list(call, "budgets")[i], request.prompt_length - start));
      const size_t missing = (start + count + block_size_ - 1) / block_size_ - request.blocks.size();
      if (missing > free_.size()) continue;
      request.blocks.insert(request.blocks.end(), free_.end() - missing, free_.end());
      free_.resize(free_.size() - missing);
      request.computed += count;
      for (int64_t position = start; position < start + count; ++position) {
        *slots++ = request.blocks[position / block_size_] * block_size_ + position % block_size_;
      }
      scheduled[rows] = list(call, "requests")[i];
      list(call, "starts")[rows] = start;
      list(call, "counts")[rows++] = count;
      width = std::max(width, request.blocks.size());
    }
    *list(call, "table_width") = width;
    for (size_t row = 0; row < rows; ++row) {
      std::vector<int64_t> blocks = requests_.at(scheduled[row]).blocks;
      blocks.resize(width, -1);
      std::copy(blocks.begin(), blocks.end(), list(call, "block_table") + row * width);
    }
  }

  void finish(int64_t request) {
    const std::vector<int64_t>& blocks = requests_.at(request).blocks;
    free_.insert(free_.end(), blocks.begin(), blocks.end());
    requests_.erase(request);
  }

  int64_t block_size_ = 1;
  std::vector<int64_t> free_;
  std::map<int64_t, Request> requests_;
};

WARPSIFT_PLUGIN({"planner", "kv.prefix", "{}", Planner()})
