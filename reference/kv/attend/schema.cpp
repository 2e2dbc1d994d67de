// kv.attend: causal attention of new tokens over a paged cache, which already holds their own keys and
// values.
#include <vector>
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

/// The keys and values that one token attends to, as blocks and offsets.
using Context = std::vector<std::pair<int64_t, int64_t>>;

Context context_of(Reference& call, int64_t request, int64_t position) {
  const Ints table = call.ints("block_table");
  const int64_t block_size = call.integer("block_size");
  const int64_t window = call.has("window") ? call.integer("window") : 0;
  Context context;
  for (int64_t key = window > 0 ? std::max<int64_t>(0, position + 1 - window) : 0; key <= position; ++key)
    context.emplace_back(table(request, key / block_size), key % block_size);
  return context;
}

std::vector<Real> scores_of(Reference& call, int64_t token, int64_t head, const Context& context) {
  const Reals query = call.reals("query");
  const Reals keys = call.reals("key_cache");
  const int64_t kv_head = head / call.integer("group");
  const Real scale = call.number("scale");
  const Real cap = call.has("soft_cap") ? call.number("soft_cap") : 0;
  std::vector<Real> scaled;
  for (int64_t i = 0; i < query.size(2); ++i) scaled.push_back(stored(query(token, head, i) * scale));
  std::vector<Real> scores;
  for (const auto& [block, offset] : context) {
    Sum product;
    for (int64_t i = 0; i < query.size(2); ++i)
      product.add_product(scaled[i], keys(block, offset, kv_head, i));
    scores.push_back(cap > 0 ? cap * tanh(product.total() / cap) : product.total());
  }
  return scores;
}

void attend_with_head(Reference& call, int64_t token, int64_t head, const Context& context) {
  std::vector<Real> weights = scores_of(call, token, head, context);
  // A sink takes its share of the softmax, and has no value.
  if (call.has("sinks")) weights.push_back(call.reals("sinks")(head));
  const Real peak = *std::ranges::max_element(weights);
  Sum sum;
  for (Real& weight : weights) {
    weight = exp(weight - peak);
    sum += weight;
    weight = stored(weight);
  }
  const Real total = sum.total();
  if (call.has("lse")) call.reals("lse")(token, head) = peak + log(total);

  const Reals values = call.reals("value_cache");
  const Reals out = call.reals("out");
  const int64_t kv_head = head / call.integer("group");
  for (int64_t i = 0; i < out.size(2); ++i) {
    Sum mixed;
    for (std::size_t key = 0; key < context.size(); ++key)
      mixed.add_product(weights[key], values(context[key].first, context[key].second, kv_head, i));
    out(token, head, i) = mixed.total() / total;
  }
}

void attend(Reference& call) {
  const Ints starts = call.ints("query_starts");
  const int64_t heads = call.reals("query").size(1);
  for (int64_t request = 0; request < call.integer("requests"); ++request) {
    const int64_t length = call.ints("seq_lens")(request);
    const int64_t end = starts ? starts(request + 1) : request + 1;
    // Without query_starts, a request of length 0 is padding.
    for (int64_t token = starts ? starts(request) : request; token < end && length > 0; ++token) {
      const Context context = context_of(call, request, length - (end - token));
      for (int64_t head = 0; head < heads; ++head) attend_with_head(call, token, head, context);
    }
  }
}

}  // namespace

define::Op kv_attend() {
  const define::Shape rows{"tokens", "kv_heads * group", "head_size"};
  const Domain cache = Floats({"blocks", "block_size", "kv_heads", "head_size"}).pages("block_table");
  return define::Op("kv.attend", attend)
      .summary("Computes causal attention over a paged cache, for decode and for prefill")
      .size(Size("tokens").padded())
      .size(Size("requests").max("2 * tokens + 4"))
      .size(Size("kv_heads").max("32").typical({1, 2, 8}))
      .size(Size("group").max("128").typical({1, 4, 7, 8, 16}))
      .size(Size("head_size").max("512").typical({64, 80, 96, 128, 256}))
      .size(Size("block_size").max("1024").typical({1, 16, 32, 64}))
      .size(Size("width"))
      .size(Size("blocks"))
      .work("tokens * kv_heads * group * head_size * width * block_size + 256 * requests")
      .input("query", Floats(rows).low(-64).high(64),
             "The queries of the new tokens. Head h uses head h / `group` of the cache.")
      .input("query_starts", Offsets("requests", "tokens").optional().otherwise_equal("tokens", "requests"),
             "Where each request's new tokens begin. Without it, each request has one.")
      .input("seq_lens",
             Lengths("requests", "width * block_size").min(0).unit("block_size").covers("query_starts"),
             "The length of each request, whose last tokens are the new ones.")
      .input("block_table",
             PageTable({"requests", "width"}, "blocks")
                 .lengths("seq_lens")
                 .page_size("block_size")
                 .distinct("row")
                 .sentinel(-1),
             "Each request's blocks, in order. Requests may share blocks.")
      .input("key_cache", cache.low(-64).high(64), "The keys. Slots that no request uses hold garbage.")
      .input("value_cache", cache.low(-1024).high(1024).strides_of("key_cache"),
             "The values, with the layout of `key_cache`.")
      .input("scale", Number(0.01, 1).typical({0.125, 0.08838835}),
             "Multiplies each product of a query and a key.")
      .input("window", Integer(0, "width * block_size").optional(),
             "How many keys a token sees, its own included. With 0 it sees all.")
      .input("soft_cap", Number(1, 100).typical({30, 50}).optional(),
             "Turns a score s into `soft_cap * tanh(s / soft_cap)`.")
      .input("sinks", Floats({"kv_heads * group"}).dtype("float32").low(-16).high(16).optional(),
             "A further score for each head, which takes its share of the softmax and has no value.")
      .output("out", Floats(rows), "The values, weighted by the softmax of the scores.")
      .output("lse", Floats({"tokens", "kv_heads * group"}).dtype("float32").optional(),
              "The natural log of the sum of exp(score), the sink included.");
}

}  // namespace warpsift::schemas
