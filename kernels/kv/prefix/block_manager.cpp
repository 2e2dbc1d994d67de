#include "kernels/kv/prefix/block_manager.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace warpsift::kernels::kv {
namespace {

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Graphs are captured for 1, 2, 4 and multiples of 8.
std::size_t graph_size(std::size_t size) {
  return size > 0 && size < 8 ? std::bit_ceil(size) : (size + 7) / 8 * 8;
}

}  // namespace

BlockManager::BlockManager(int64_t blocks, int64_t block_size, int64_t max_length)
    : block_size_(block_size),
      max_length_(max_length),
      dummy_block_(blocks - 1),
      pool_(std::max<int64_t>(blocks, 1) - 1) {
  require(blocks >= 2, "a pool needs a block besides the dummy block");
  require(block_size >= 1 && max_length >= 1, "block_size and max_length must be positive");
}

void BlockManager::add(int64_t request, std::span<const int64_t> prompt) {
  require(!prompt.empty() && std::ssize(prompt) <= max_length_, "a prompt must have 1 to max_length tokens");
  require(requests_.try_emplace(request).second, "a live request has this id");
  append(request, prompt);
}

void BlockManager::append(int64_t id, std::span<const int64_t> tokens) {
  Request& request = requests_.at(id);
  require(std::ssize(request.tokens) + std::ssize(tokens) <= max_length_,
          "the request would pass max_length");
  request.tokens.insert(request.tokens.end(), tokens.begin(), tokens.end());
  for (int64_t page = std::ssize(request.hashes); page < std::ssize(request.tokens) / block_size_; ++page) {
    const BlockHash parent = page > 0 ? request.hashes.back() : BlockHash{};
    request.hashes.push_back(
        hash_block(parent, std::span(request.tokens).subspan(page * block_size_, block_size_)));
  }
}

int64_t BlockManager::length(int64_t request) const { return std::ssize(requests_.at(request).tokens); }

Batch BlockManager::plan(std::span<const ChunkRequest> chunks) {
  for (const ChunkRequest& chunk : chunks) {
    require(requests_.contains(chunk.request), "no live request has this id");
    require(std::ranges::count(chunks, chunk.request, &ChunkRequest::request) == 1,
            "a request is asked for twice");
  }
  Batch batch;
  batch.table_width = ceil_div(max_length_, block_size_);
  for (const ChunkRequest& chunk : chunks) schedule(chunk, batch);
  pad(batch);
  return batch;
}

void BlockManager::finish(int64_t request) {
  truncate(requests_.at(request), 0);
  requests_.erase(request);
}

void BlockManager::schedule(const ChunkRequest& chunk, Batch& batch) {
  Request& request = requests_.at(chunk.request);
  const int64_t end =
      request.computed + std::min(chunk.budget, std::ssize(request.tokens) - request.computed);
  if (end <= request.computed || !grow(chunk.request, ceil_div(end, block_size_), batch)) return;

  // Hits are skipped, but a chunk's last token is always computed: its logits are the chunk's result.
  int64_t start = request.computed;
  while (start < end - 1 && request.pages[start / block_size_].matched) {
    start = std::min(end - 1, (start / block_size_ + 1) * block_size_);
  }
  for (int64_t position = start; position < end; ++position) {
    const int64_t page = position / block_size_;
    // Others may be reading a matched block, whether this chunk matched it or an earlier one that ended
    // inside it.
    const bool read_only = request.pages[page].matched;
    const int64_t block = read_only ? dummy_block_ : request.pages[page].block;
    batch.slots.push_back(block * block_size_ + position % block_size_);
  }
  for (int64_t page = request.computed / block_size_; page < end / block_size_; ++page) {
    pool_.publish(request.pages[page].block, request.hashes[page]);
  }
  request.computed = end;

  batch.requests.push_back(chunk.request);
  batch.starts.push_back(start);
  batch.counts.push_back(end - start);
  for (const Page& page : request.pages) batch.table.push_back(page.block);
  batch.table.resize(batch.requests.size() * batch.table_width, dummy_block_);
}

/// Gives a request `pages` pages, matched ones where it can, or leaves it as it was.
bool BlockManager::grow(int64_t id, int64_t pages, Batch& batch) {
  Request& request = requests_.at(id);
  const int64_t held = std::ssize(request.pages);
  // Hits are held first, so that taking the other blocks cannot evict them.
  for (int64_t page = held; page < std::min(pages, std::ssize(request.hashes)); ++page) {
    const std::optional<int64_t> block = pool_.share(request.hashes[page]);
    if (!block) break;
    request.pages.push_back({*block, true});
  }
  while (pool_.available() < pages - std::ssize(request.pages)) {
    // A request that has not begun can wait; one that has would otherwise hold its blocks for ever.
    if (held > 0 && preempt_after(id, batch)) continue;
    truncate(request, held);
    return false;
  }
  while (std::ssize(request.pages) < pages) request.pages.push_back({pool_.take(), false});
  return true;
}

/// Takes the blocks of the request of lowest priority below `id` that is not in the batch.
bool BlockManager::preempt_after(int64_t id, Batch& batch) {
  for (auto victim = requests_.rbegin(); victim->first > id; ++victim) {
    if (victim->second.pages.empty() || std::ranges::count(batch.requests, victim->first) > 0) continue;
    truncate(victim->second, 0);
    victim->second.computed = 0;
    batch.preempted.push_back(victim->first);
    return true;
  }
  return false;
}

/// Releases from the end, so that a prefix outlives its continuations in the cache.
void BlockManager::truncate(Request& request, int64_t pages) {
  for (; std::ssize(request.pages) > pages; request.pages.pop_back())
    pool_.release(request.pages.back().block);
}

void BlockManager::pad(Batch& batch) const {
  batch.slots.resize(graph_size(batch.slots.size()), dummy_block_ * block_size_);
  batch.table.resize(graph_size(batch.requests.size()) * batch.table_width, dummy_block_);
}

}  // namespace warpsift::kernels::kv
