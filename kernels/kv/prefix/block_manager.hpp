// A block manager with a prefix cache and chunked prefill.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "kernels/kv/prefix/block_pool.hpp"

namespace warpsift::kernels::kv {

/// A request that should advance by at most `budget` positions, cache hits included.
struct ChunkRequest {
  int64_t request;
  int64_t budget;
};

/// The inputs of one forward pass. Tokens and table rows are padded to the sizes of captured graphs.
struct Batch {
  // Each of these has one element for each real row.
  std::vector<int64_t> requests;
  std::vector<int64_t> starts;
  std::vector<int64_t> counts;

  std::vector<int64_t> slots;  ///< For the writer: the slot of each token.
  std::vector<int64_t> table;  ///< For attention, row-major. Unused entries hold the dummy block.
  int64_t table_width = 0;
  /// The requests that lost their blocks. They will recompute what the cache no longer has.
  std::vector<int64_t> preempted;
};

/// Decides which blocks hold each request's KV. The caller must write all of a batch before it reads any,
/// as attention layers do, and before it plans the next batch, because full blocks can be cache hits at once.
///
/// Misuse throws std::invalid_argument or std::out_of_range.
class BlockManager {
 public:
  /// The last of the `blocks` is the dummy block. No request may grow past `max_length` tokens.
  BlockManager(int64_t blocks, int64_t block_size, int64_t max_length);

  int64_t dummy_block() const { return dummy_block_; }
  int64_t free_blocks() const { return pool_.available(); }

  /// Registers a request. One with a lower id has priority, and may preempt it.
  void add(int64_t request, std::span<const int64_t> prompt);
  /// Extends a request by tokens that it has generated.
  void append(int64_t request, std::span<const int64_t> tokens);
  /// The tokens that a request has, and how many of them are in the cache.
  int64_t length(int64_t request) const;
  int64_t computed(int64_t request) const { return requests_.at(request).computed; }
  /// Plans a batch, leaving out requests for which there are too few blocks. Each may be asked for once.
  Batch plan(std::span<const ChunkRequest> chunks);
  void finish(int64_t request);

 private:
  struct Page {
    int64_t block;
    bool matched;  ///< It was found full in the cache, so it is not this request's to write.
  };

  struct Request {
    std::vector<int64_t> tokens;
    std::vector<BlockHash> hashes;  ///< Of each block that its tokens fill.
    std::vector<Page> pages;
    int64_t computed = 0;
  };

  void schedule(const ChunkRequest& chunk, Batch& batch);
  bool grow(int64_t id, int64_t pages, Batch& batch);
  bool preempt_after(int64_t id, Batch& batch);
  void truncate(Request& request, int64_t pages);
  void pad(Batch& batch) const;

  int64_t block_size_;
  int64_t max_length_;
  int64_t dummy_block_;
  BlockPool pool_;
  std::map<int64_t, Request> requests_;
};

}  // namespace warpsift::kernels::kv
