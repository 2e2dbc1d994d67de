// Draws and shrinks the identities of kv.prefix requests: their LoRA adapters, cache salts and images.
#pragma once

#include "generators/kv/prefix/recipe.hpp"

namespace warpsift::kv {

/// Draws the identities of the requests of one case.
class IdentityDraw {
 public:
  /// Chooses the parts of an identity that this case uses, and the length of its images. If the contract
  /// takes none of the parts, the class makes no choice.
  IdentityDraw(Choices& choices, const Contract& contract, PrefixRecipe& recipe);

  /// Gives the first request some of the parts.
  void begin(Request& request);
  /// Now and then changes a part of a copy of an earlier request.
  void vary(Request& request);

 private:
  enum class Part { lora, salt, images };

  void change(Part part, Request& request);
  void change_lora(Request& request);
  void change_images(Request& request);

  Choices& choices_;
  const PrefixRecipe& recipe_;
  bool names_loras_;
  std::vector<Part> parts_;
};

void shrink_identities(Shrinking<PrefixRecipe>& search);

}  // namespace warpsift::kv
