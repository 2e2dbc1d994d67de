// A case of kv.prefix.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/names.hpp"
#include "model/verdict.hpp"

namespace warpsift::kv {

/// Token ids are below this.
inline constexpr int64_t vocabulary = 1 << 18;

/// The contract's rule "writer".
BOOST_DEFINE_ENUM_CLASS(WriterRule, own, harness);

/// The tokens that the requests of a case have in common.
BOOST_DEFINE_ENUM_CLASS(Text,
                        counting,  ///< 1000, 1001 and so on. Branch b counts from 1000 (b + 1).
                        noise);    ///< Any ids.

/// A change to one token of a request.
struct Edit {
  int64_t at = 0;
  int64_t add = 1;  ///< Added to the id, modulo the vocabulary.

  void fields(Field& field);
};

/// An image in a prompt. It covers the recipe's `image_length` positions.
struct Image {
  int64_t id = 1;
  int64_t at = 0;

  void fields(Field& field);
};

/// A prompt and the tokens that it generates. All requests have the same tokens, except for their branches
/// and edits.
struct Request {
  int64_t prompt = 1;  ///< The length of the prompt.
  int64_t branch = 0;  ///< Which text it follows from position `fork` on; 0 is the common one.
  int64_t fork = 0;
  std::vector<Edit> edits;

  // The request's identity: what its KV depends on besides its tokens. A 0 means that it has no such part.
  int64_t lora = 0;
  std::optional<int64_t> lora_name;  ///< By default the same number as `lora`.
  int64_t salt = 0;
  std::vector<Image> images;

  void fields(Field& field);
  int64_t name_of_lora() const { return lora_name.value_or(lora); }
};

/// Asks the planner to advance one request. A request's first chunk also adds it to the planner.
struct Chunk {
  int64_t request = 0;
  /// The most tokens to compute; by default the rest of the prompt. A decode is one token.
  std::optional<int64_t> tokens;

  void fields(Field& field);
};

/// Runs one batch, or finishes one request. Whatever names a finished request is skipped, so any history is
/// valid.
struct HistoryStep {
  std::vector<Chunk> run;
  std::optional<int64_t> finish;

  void fields(Field& field);
};

struct PrefixRecipe {
  int64_t block_size = 1;
  std::optional<int64_t> blocks;  ///< By default, so many that nothing need be evicted.
  Text text = Text::counting;
  uint64_t seed = 0;
  std::optional<int64_t> period;  ///< The text repeats after this many tokens.
  int64_t image_length = 1;
  std::vector<Request> requests{Request{}};
  std::vector<HistoryStep> history;

  // These describe the cache of a target that has its own writer.
  DType dtype = DType::float32;
  int64_t heads = 1;
  int64_t head_size = 1;

  void fields(Field& field);

  /// A request's prompt, followed by one generated token for each step. Saved cases depend on the result: it
  /// never changes.
  std::vector<int64_t> tokens_of(const Request& request) const;
  /// A request's images, without those that begin before the end of the last or pass the end of the prompt.
  /// So any list of images is valid.
  std::vector<Image> images_of(const Request& request) const;
  int64_t length_of(const Request& request) const { return request.prompt + std::ssize(history) + 1; }
  /// The blocks needed for the longest prompt, one more token and a dummy block.
  int64_t fewest_blocks() const;
  /// The blocks needed for every request at once, and a dummy block.
  int64_t ample_blocks() const;
  /// The size of the pool under a contract.
  int64_t pool_blocks(const Contract& contract) const;
};

/// Whether a contract's target is told of LoRA adapters, and of their names too.
bool takes_lora_names(const Contract& contract);

PrefixRecipe draw_prefix(Choices& choices, const Scope& scope);
/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside_prefix(const PrefixRecipe& recipe, const Contract& contract);
void shrink_prefix(Shrinking<PrefixRecipe>& shrinking, const Contract& contract);
/// The ways in which the recipe differs from equal prompts that run one at a time in a large pool.
Traits prefix_traits(const PrefixRecipe& recipe, const Contract& contract);

}  // namespace warpsift::kv
