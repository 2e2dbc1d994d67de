// kv.slots: from block tables and lengths to the addresses that cache writers and attention kernels take.
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

/// The slot of a position in one request, or -1 if its row of the table does not reach that far.
int64_t slot_at(Reference& call, int64_t table_row, int64_t position) {
  const Ints table = call.ints("block_table");
  const int64_t block_size = call.integer("block_size");
  if (position / block_size >= table.size(1)) return -1;
  return table(table_row, position / block_size) * block_size + position % block_size;
}

/// A request's new tokens are the last of its sequence, and its drafts follow them.
void map_tokens(Reference& call, int64_t request, int64_t table_row) {
  const Ints starts = call.ints("query_starts");
  const int64_t length = call.ints("seq_lens")(request);
  const int64_t end = starts ? starts(request + 1) : request + 1;
  for (int64_t token = starts ? starts(request) : request; token < end; ++token) {
    const int64_t position = length - (end - token);
    // Without query_starts, a request of length 0 is padding.
    if (call.has("slots")) call.ints("slots")(token) = position < 0 ? -1 : slot_at(call, table_row, position);
    if (call.has("positions") && position >= 0) call.ints("positions")(token) = position;
    if (call.has("token_requests")) call.ints("token_requests")(token) = request;
  }
  for (int64_t draft = 0; call.has("draft_slots") && length > 0 && draft < call.integer("drafts"); ++draft)
    call.ints("draft_slots")(request, draft) = slot_at(call, table_row, length + draft);
}

/// Appends a request's pages to the list, which has `listed` so far, and returns the new count.
int64_t list_pages(Reference& call, int64_t request, int64_t table_row, int64_t listed) {
  const int64_t length = call.ints("seq_lens")(request);
  const int64_t block_size = call.integer("block_size");
  const int64_t pages = (length + block_size - 1) / block_size;
  for (int64_t page = 0; call.has("page_ids") && page < pages; ++page)
    call.ints("page_ids")(listed + page) = call.ints("block_table")(table_row, page);
  if (call.has("last_page_lengths") && length > 0)
    call.ints("last_page_lengths")(request) = length - (pages - 1) * block_size;
  if (call.has("page_indptr")) call.ints("page_indptr")(request + 1) = listed + pages;
  return listed + pages;
}

void map_slots(Reference& call) {
  int64_t listed = 0;
  if (call.has("page_indptr")) call.ints("page_indptr")(0) = 0;
  for (int64_t request = 0; request < call.integer("requests"); ++request) {
    const int64_t table_row = call.has("request_ids") ? call.ints("request_ids")(request) : request;
    map_tokens(call, request, table_row);
    listed = list_pages(call, request, table_row, listed);
  }
}

}  // namespace

define::Op kv_slots() {
  const auto list = [](const define::Shape& shape) { return Integers(shape).exact().optional(); };
  return define::Op("kv.slots", map_slots)
      .summary("Turns block tables and lengths into slot mappings and lists of pages")
      .size(Size("tokens").padded())
      .size(Size("requests").max("2 * tokens + 4"))
      .size(Size("table_rows"))
      .size(Size("width").max("65536"))
      .size(Size("block_size").max("1024").typical({1, 16, 32, 64, 128, 256}))
      .size(Size("blocks").max("268435456"))
      .size(Size("drafts").max("16"))
      .work("256 * requests")
      .input("query_starts", Offsets("requests", "tokens").optional().otherwise_equal("tokens", "requests"),
             "Where each request's new tokens begin. Without it, each request has one.")
      .input("seq_lens",
             Lengths("requests", "width * block_size").min(0).unit("block_size").covers("query_starts"),
             "The length of each request, whose last tokens are the new ones.")
      .input(
          "request_ids",
          Indices({"requests"}, "table_rows").distinct().optional().otherwise_equal("requests", "table_rows"),
          "Each request's row of the table. Without it, request i has row i.")
      .input("block_table", Indices({"table_rows", "width"}, "blocks"), "The blocks of each row, in order.")
      .input("block_size", ValueOf("block_size"), "The number of slots in a block.")
      .output("slots", list({"tokens"}).dtype("int64").padding(-1),
              "The slot of each new token, `block * block_size + offset`, and -1 for padding.")
      .output("positions", list({"tokens"}), "Each new token's position in its request.")
      .output("token_requests", list({"tokens"}).below("requests"), "Each new token's request.")
      .output("draft_slots", list({"requests", "drafts"}).dtype("int64"),
              "The slots that follow a request's last one, and -1 past the width of the table.")
      .output("page_indptr", list({"requests + 1"}), "Where each request's blocks begin in `page_ids`.")
      .output("page_ids", list({"requests * width"}), "The blocks in use, one request after another.")
      .output("last_page_lengths", list({"requests"}),
              "How many slots of each request's last block are in use.")
      .one_of({"slots", "positions", "token_requests", "draft_slots", "page_indptr", "page_ids",
               "last_page_lengths"});
}

}  // namespace warpsift::schemas
