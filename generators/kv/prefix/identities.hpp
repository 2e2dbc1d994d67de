// Draws and shrinks what tells the requests of kv.prefix apart, besides their tokens.
#pragma once

#include "generators/kv/prefix/recipe.hpp"

namespace warpsift::kv {

/// The parts of an identity that the requests of one case differ in.
class IdentityDraw {
 public:
  /// Chooses them, and the length of the case's images. Under a contract that has none, the class
  /// makes no choice.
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
