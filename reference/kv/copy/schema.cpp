// kv.copy: copies, zeroes and gathers the rows of a paged cache.
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

/// Calls `visit(head, i)` for each element of one slot.
template <class Visit>
void each_element(const Reals& cache, const Visit& visit) {
  for (int64_t head = 0; head < cache.size(2); ++head) {
    for (int64_t i = 0; i < cache.size(3); ++i) visit(head, i);
  }
}

/// Moves whole blocks, or single slots, within the cache. Without sources, the destinations become zero.
void move_within(const Reals& cache, const Ints& sources, const Ints& destinations, int64_t slots_each) {
  const int64_t block_size = cache.size(1);
  for (int64_t pair = 0; destinations && pair < destinations.size(0); ++pair) {
    for (int64_t offset = 0; offset < slots_each; ++offset) {
      const int64_t to = destinations(pair) * slots_each + offset;
      const int64_t from = sources ? sources(pair) * slots_each + offset : 0;
      each_element(cache, [&](int64_t head, int64_t i) {
        cache(to / block_size, to % block_size, head, i) =
            sources ? cache(from / block_size, from % block_size, head, i) : Real(0);
      });
    }
  }
}

void gather(Reference& call, const Reals& cache) {
  const Ints starts = call.ints("starts");
  const Reals gathered = call.reals("gathered");
  const int64_t block_size = cache.size(1);
  for (int64_t request = 0; request + 1 < starts.size(0); ++request) {
    const int64_t count = starts(request + 1) - starts(request);
    const int64_t first = call.has("seq_lens") ? call.ints("seq_lens")(request) - count : 0;
    for (int64_t token = 0; token < count; ++token) {
      const int64_t block = call.ints("block_table")(request, (first + token) / block_size);
      each_element(cache, [&](int64_t head, int64_t i) {
        gathered(starts(request) + token, head, i) = cache(block, (first + token) % block_size, head, i);
      });
    }
  }
}

void copy_rows(Reference& call) {
  const Reals cache = call.reals("cache");
  move_within(cache, call.ints("source_blocks"), call.ints("destination_blocks"), cache.size(1));
  move_within(cache, call.ints("source_slots"), call.ints("destination_slots"), 1);
  move_within(cache, Ints(nullptr), call.ints("zeroed_blocks"), cache.size(1));
  if (call.has("gathered")) gather(call, cache);
}

}  // namespace

define::Op kv_copy() {
  const Domain blocks = Indices({"moves"}, "blocks");
  const Domain slots = Indices({"moves"}, "blocks * block_size");
  return define::Op("kv.copy", copy_rows)
      .summary("Copies and zeroes blocks of a paged cache, and gathers its tokens into dense rows")
      .size(Size("tokens").padded())
      .size(Size("requests").max("2 * tokens + 4"))
      .size(Size("moves"))
      .size(Size("blocks"))
      .size(Size("block_size").max("1024").typical({1, 16, 32, 64}))
      .size(Size("width").min("(tokens + block_size - 1) / block_size"))
      .size(Size("heads").max("128").typical({1, 2, 8}))
      .size(Size("head_size").max("2048").typical({64, 128, 256, 576}))
      .work("256 * requests + 16 * moves * block_size * heads * head_size")
      .in_place("cache", Floats({"blocks", "block_size", "heads", "head_size"}).exact(), "The paged cache.")
      .input("destination_blocks", blocks.distinct().optional(), "The blocks that are overwritten.")
      .input("source_blocks", blocks.apart_from("destination_blocks").with("destination_blocks"),
             "The block that is copied to each destination.")
      .input("destination_slots", slots.distinct().optional(), "The slots that are overwritten.")
      .input("source_slots", slots.apart_from("destination_slots").with("destination_slots"),
             "The slot that is copied to each destination.")
      .input("zeroed_blocks", blocks.distinct().optional(), "The blocks that become zero.")
      .output("gathered", Floats({"tokens", "heads", "head_size"}).exact().optional(),
              "The requests' tokens, one request after another.")
      .input("starts", Offsets("requests", "tokens").with("gathered"),
             "Where each request's tokens begin in `gathered`. Rows past the last element are padding.")
      .input("block_table", Indices({"requests", "width"}, "blocks").with("gathered"),
             "Each request's blocks, in order.")
      .input("seq_lens",
             Lengths("requests", "width * block_size").min(0).unit("block_size").covers("starts").optional(),
             "Where each request's gathered tokens end in its sequence. Without it, they are the first of "
             "the sequence.")
      .one_of({"destination_blocks", "destination_slots", "zeroed_blocks", "gathered"});
}

}  // namespace warpsift::schemas
