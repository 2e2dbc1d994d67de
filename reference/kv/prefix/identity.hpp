// What a request's KV depends on, besides its tokens.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace warpsift::kv {

/// The positions of a prompt that take their embeddings from an image, whatever their tokens are.
struct ImageRange {
  int64_t id;
  int64_t start;
  int64_t length;

  bool operator==(const ImageRange&) const = default;
};

struct Identity {
  int64_t lora = 0;  ///< The adapter's weights, which change every position's KV. 0 is the base model.
  int64_t salt = 0;  ///< Requests with different salts must not see each other's KV, although it is equal.
  std::vector<ImageRange> images;
};

/// Everything that the model is given for one request.
struct ModelInput {
  std::vector<int64_t> tokens;
  Identity identity;
};

/// How many leading positions of two requests may share their KV.
int64_t shared_positions(const ModelInput& a, const ModelInput& b);

/// Describes the first difference between two requests, as in "token 3 is 1003, not 7". Both must be longer
/// than their shared positions.
std::string difference_text(const ModelInput& found, const ModelInput& wanted);

}  // namespace warpsift::kv
