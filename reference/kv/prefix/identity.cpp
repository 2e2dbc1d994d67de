#include "reference/kv/prefix/identity.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpsift::kv {
namespace {

/// What one position is embedded from: a token, or one of an image's parts.
struct Embedded {
  int64_t image;  ///< 0 for a token.
  int64_t number;

  bool operator==(const Embedded&) const = default;
  std::string text() const {
    return image == 0 ? fmt::format("token {}", number) : fmt::format("part {} of image {}", number, image);
  }
};

Embedded embedded_at(const ModelInput& input, int64_t position) {
  for (const ImageRange& image : input.identity.images) {
    if (position >= image.start && position < image.start + image.length)
      return {image.id, position - image.start};
  }
  return {0, input.tokens[position]};
}

std::string label_text(int64_t label) { return label == 0 ? "none" : fmt::to_string(label); }

}  // namespace

int64_t shared_positions(const ModelInput& a, const ModelInput& b) {
  if (a.identity.lora != b.identity.lora || a.identity.salt != b.identity.salt) return 0;
  const int64_t length = std::min(std::ssize(a.tokens), std::ssize(b.tokens));
  int64_t position = 0;
  while (position < length && embedded_at(a, position) == embedded_at(b, position)) ++position;
  return position;
}

std::string difference_text(const ModelInput& found, const ModelInput& wanted) {
  const Identity& has = found.identity;
  const Identity& needs = wanted.identity;
  if (has.lora != needs.lora)
    return fmt::format("LoRA adapter is {}, not {}", label_text(has.lora), label_text(needs.lora));
  if (has.salt != needs.salt)
    return fmt::format("cache salt is {}, not {}", label_text(has.salt), label_text(needs.salt));
  const int64_t position = shared_positions(found, wanted);
  const Embedded is = embedded_at(found, position);
  const Embedded should_be = embedded_at(wanted, position);
  if (is.image == 0 && should_be.image == 0)
    return fmt::format("token {} is {}, not {}", position, is.number, should_be.number);
  return fmt::format("position {} has {}, not {}", position, is.text(), should_be.text());
}

}  // namespace warpsift::kv
