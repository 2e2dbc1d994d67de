#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <warpsift/plugin.hpp>

#include "kernels/kv/prefix/block_manager.hpp"
#include "kernels/kv/write/write_call.hpp"

namespace warpsift::kernels {
namespace {

std::span<const int64_t> list_of(const plugin::Tensor& tensor) {
  return {tensor.data<int64_t>(), static_cast<std::size_t>(tensor.size(0))};
}

void answer(const plugin::Tensor& output, const std::vector<int64_t>& list) {
  if (std::ssize(list) > output.size(0)) throw std::length_error("an answer is longer than its output");
  std::ranges::copy(list, output.data<int64_t>());
}

/// Implements the verbs of kv.prefix with the block manager and the writer.
class PrefixVerbs {
 public:
  void operator()(const plugin::Call& call) {
    const std::string_view verb = call.verb();
    if (verb == "reset") return reset(call);
    if (verb == "write") return kv::write_call(call);
    if (!manager_) throw std::logic_error("the first verb must be reset");
    if (verb == "add") return add(call);
    if (verb == "step") return step(call);
    if (verb == "finish") return manager_->finish(call["request"].scalar<int64_t>());
    if (verb == "free_blocks") return answer(call["free"], {manager_->free_blocks()});
    throw plugin::Unavailable("kv.prefix has no verb " + std::string(verb));
  }

 private:
  void reset(const plugin::Call& call) {
    manager_ = std::make_shared<kv::BlockManager>(call["blocks"].scalar<int64_t>(),
                                                  call["block_size"].scalar<int64_t>(),
                                                  call["max_length"].scalar<int64_t>());
    texts_.clear();
    answer(call["dummy_block"], {manager_->dummy_block()});
  }

  void add(const plugin::Call& call) {
    const auto request = call["request"].scalar<int64_t>();
    const std::span<const int64_t> text = list_of(call["tokens"]);
    manager_->add(request, text.first(call["prompt_length"].scalar<std::size_t>()));
    texts_[request].assign(text.begin(), text.end());
  }

  void step(const plugin::Call& call) {
    const std::span<const int64_t> budgets = list_of(call["budgets"]);
    std::vector<kv::ChunkRequest> chunks;
    for (const int64_t request : list_of(call["requests"])) {
      const int64_t length = manager_->length(request);
      if (manager_->computed(request) == length)
        manager_->append(request, {&texts_.at(request).at(length), 1});
      chunks.push_back({request, budgets[chunks.size()]});
    }
    const kv::Batch batch = manager_->plan(chunks);
    answer(call["scheduled"], batch.requests);
    answer(call["starts"], batch.starts);
    answer(call["counts"], batch.counts);
    answer(call["token_slots"], batch.slots);
    answer(call["block_table"], batch.table);
    answer(call["table_width"], {batch.table_width});
    answer(call["preempted"], batch.preempted);
  }

  std::shared_ptr<kv::BlockManager> manager_;  // Shared only because an entry's function must be copyable.
  // Stands in for the model: it holds the tokens that each request will generate.
  std::map<int64_t, std::vector<int64_t>> texts_;
};

}  // namespace

plugin::Entry kv_prefix() {
  constexpr const char* contract = R"({
    "dtypes": ["float32", "float16", "bfloat16"],
    "writer": "own",
    "table_padding": "in_range"
  })";
  return {"kv.prefix", "kv.prefix", contract, PrefixVerbs()};
}

}  // namespace warpsift::kernels
