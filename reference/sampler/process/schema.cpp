// sampler.process: the masks, biases and penalties that come before sampling, in place.
#include <map>
#include <set>
#include <warpsift/define.hpp>

namespace warpsift::schemas {
namespace {

using namespace define;

/// The first `lengths[request]` tokens of a request's list. There are none if the call lacks the list.
std::vector<int64_t> listed(Reference& call, const char* tokens, const char* lengths, int64_t request) {
  if (!call.has(tokens)) return {};
  const int64_t length = call.ints(lengths)(request);
  const int64_t* const first = &call.ints(tokens)(request, 0);
  return {first, first + length};
}

void apply_masks(Reference& call, int64_t row, int64_t request) {
  const Reals logits = call.reals("logits");
  const Ints words = call.ints("bit_masks");
  const bool has_mask = words && (!call.has("masked") || call.ints("masked")(request) == 1);
  const std::vector<int64_t> list = listed(call, "allowed_ids", "allowed_counts", request);
  const std::set<int64_t> allowed(list.begin(), list.end());
  for (int64_t token = 0; token < logits.size(1); ++token) {
    const bool masked_out = has_mask && (words(request, token / 32) >> token % 32 & 1) == 0;
    if (masked_out || (!allowed.empty() && !allowed.contains(token))) logits(row, token) = -INFINITY;
  }
}

void apply_biases(Reference& call, int64_t row, int64_t request) {
  const Reals logits = call.reals("logits");
  const std::vector<int64_t> tokens = listed(call, "bias_ids", "bias_counts", request);
  for (std::size_t i = 0; i < tokens.size(); ++i)
    logits(row, tokens[i]) = stored(logits(row, tokens[i]) + call.reals("biases")(request, i));
}

void apply_penalties(Reference& call, int64_t row, int64_t request) {
  const Reals logits = call.reals("logits");
  // A token of the prompt has been seen, but only the output counts towards its frequency.
  std::map<int64_t, double> counts;
  for (const int64_t token : listed(call, "prompt_ids", "prompt_lengths", request)) counts[token];
  for (const int64_t token : listed(call, "output_ids", "output_lengths", request)) ++counts[token];
  for (const auto& [token, count] : counts) {
    Real logit = logits(row, token);
    if (call.has("repetition")) {
      const Real penalty = call.reals("repetition")(request);
      logit = stored(logit > 0 ? logit / penalty : logit * penalty);
    }
    if (call.has("frequency") && count > 0) logit = stored(logit - call.reals("frequency")(request) * count);
    if (call.has("presence") && count > 0) logit = logit - call.reals("presence")(request);
    logits(row, token) = logit;
  }
}

void process(Reference& call) {
  for (int64_t row = 0; row < call.integer("rows"); ++row) {
    const int64_t request = call.has("request_ids") ? call.ints("request_ids")(row) : row;
    apply_masks(call, row, request);
    apply_biases(call, row, request);
    apply_penalties(call, row, request);
  }
}

}  // namespace

define::Op sampler_process() {
  const Domain penalty = Floats({"requests"}).dtype("float32").optional();
  const auto tokens = [](const char* most) { return Indices({"requests", most}, "vocab"); };
  const auto counts = [](const char* most, const char* list) {
    return Lengths("requests", most).min(0).with(list);
  };
  return define::Op("sampler.process", process)
      .summary("Applies each request's token masks, logit biases and penalties to its rows of logits")
      .size(Size("rows").padded())
      .size(Size("vocab").typical({32000, 50257, 128256, 151936, 201088, 262144}))
      .size(Size("requests"))
      .size(Size("most_allowed").max("1024"))
      .size(Size("most_biased").max("1024"))
      .size(Size("history").max("32768"))
      .work("8 * (rows * (history + most_allowed + most_biased) + requests * vocab)")
      .in_place("logits", Floats({"rows", "vocab"}).masks(), "The scores, which are finite or -inf.")
      .input("request_ids", Indices({"rows"}, "requests").optional().otherwise_equal("rows", "requests"),
             "The request of each row, which rows may share. Without it, row i is request i.")
      .input("bit_masks", BitMask({"requests", "vocab"}).optional(),
             "A bit for each token. A token whose bit is 0 gets -inf.")
      .input("masked", Integers({"requests"}).high(1).dtype("int32").optional(),
             "0 for a request whose bit mask does not apply.")
      .input("allowed_ids", tokens("most_allowed").distinct("row").optional(),
             "Each request's allow-list. Every other token gets -inf.")
      .input("allowed_counts", counts("most_allowed", "allowed_ids"),
             "The length of each allow-list. An empty list allows every token.")
      .input("bias_ids", tokens("most_biased").distinct("row").optional(), "The tokens that get a bias.")
      .input("bias_counts", counts("most_biased", "bias_ids"), "The length of each list of biases.")
      .input("biases",
             Floats({"requests", "most_biased"}).dtype("float32").low(-100).high(100).with("bias_ids"),
             "The numbers that are added to the logits of those tokens.")
      .input("prompt_ids", tokens("history").optional(), "The tokens of each prompt.")
      .input("prompt_lengths", counts("history", "prompt_ids"), "The length of each prompt.")
      .input("output_ids", tokens("history").optional(), "The tokens that each request has generated so far.")
      .input("output_lengths", counts("history", "output_ids"), "The length of each output.")
      .input("repetition", penalty.low(0.25).high(2).neutral(1),
             "For a token in the prompt or the output, divides a positive logit and multiplies any other.")
      .input("frequency", penalty.low(-2).high(2).neutral(0),
             "Subtracted once for each time that the token occurs in the output.")
      .input("presence", penalty.low(-2).high(2).neutral(0),
             "Subtracted once if the token occurs in the output.")
      .one_of({"bit_masks", "allowed_ids", "bias_ids", "prompt_ids", "output_ids"});
}

}  // namespace warpsift::schemas
