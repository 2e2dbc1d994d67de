#include "generators/kv/prefix/identities.hpp"

#include <algorithm>
#include <set>

namespace warpsift::kv {
namespace {

/// Adapters, their names, salts and images all take their numbers from this list. A cache key then collides
/// if it forgets which part a label came from, or if it joins the labels 1 and 2 without a separator.
constexpr std::array<int64_t, 3> labels{1, 2, 12};

/// A label other than `present`, or 0 for none.
int64_t other_label(Choices& choices, int64_t present) {
  const int64_t label = choices.pick(labels);
  return label == present ? 0 : label;
}

/// Calls `visit` on each label of a recipe that is not 0.
template <class Visit>
void for_each_label(PrefixRecipe& recipe, Visit visit) {
  for (Request& request : recipe.requests) {
    if (request.lora != 0) visit(request.lora);
    if (request.lora_name) visit(*request.lora_name);
    if (request.salt != 0) visit(request.salt);
    for (Image& image : request.images) visit(image.id);
  }
}

/// Numbers the labels from 1. Those that were equal stay so.
void renumber_labels(PrefixRecipe& recipe) {
  std::set<int64_t> used;
  for_each_label(recipe, [&](int64_t label) { used.insert(label); });
  for_each_label(recipe, [&](int64_t& label) { label = 1 + std::distance(used.begin(), used.find(label)); });
}

void drop_lora(Request& request) {
  request.lora = 0;
  request.lora_name.reset();
}

}  // namespace

IdentityDraw::IdentityDraw(Choices& choices, const Contract& contract, PrefixRecipe& recipe)
    : choices_(choices), recipe_(recipe), names_loras_(takes_lora_names(contract)) {
  for (const auto& [argument, part] :
       {std::pair{"lora", Part::lora}, {"salt", Part::salt}, {"images", Part::images}}) {
    if (contract.takes(argument) && choices.one_in(2)) parts_.push_back(part);
  }
  // Several images fit in a block, or one spans several blocks.
  if (contains(parts_, Part::images) && !choices.one_in(3))
    recipe.image_length = choices.spread(1, 2 * recipe.block_size);
}

void IdentityDraw::begin(Request& request) {
  // Images that end a prompt share a block with the tokens that it generates.
  if (contains(parts_, Part::images) && choices_.one_in(3)) {
    for (int64_t left = choices_.between(1, 3); left > 0; --left) {
      const int64_t at = request.prompt - left * recipe_.image_length;
      if (at >= 0) request.images.push_back({choices_.pick(labels), at});
    }
  }
  for (const Part part : parts_) {
    for (int64_t left = choices_.between(0, part == Part::images ? 3 : 1); left > 0; --left)
      change(part, request);
  }
}

void IdentityDraw::vary(Request& request) {
  // The adapter and the salt trade labels.
  if (contains(parts_, Part::lora) && contains(parts_, Part::salt) && choices_.one_in(4)) {
    std::swap(request.lora, request.salt);
    request.lora_name.reset();
    return;
  }
  for (const Part part : parts_) {
    if (choices_.one_in(parts_.size() + 1)) change(part, request);
  }
}

void IdentityDraw::change(Part part, Request& request) {
  if (part == Part::lora) change_lora(request);
  if (part == Part::salt) request.salt = other_label(choices_, request.salt);
  if (part == Part::images) change_images(request);
}

/// Half of the new adapters take over the name of the old one, as when a server reloads an adapter.
void IdentityDraw::change_lora(Request& request) {
  const int64_t old_name = request.name_of_lora();
  request.lora = other_label(choices_, request.lora);
  request.lora_name.reset();
  if (names_loras_ && request.lora != 0 && old_name != 0 && choices_.one_in(2)) request.lora_name = old_name;
}

/// Adds an image, or replaces, removes, moves or swaps those that are there.
void IdentityDraw::change_images(Request& request) {
  std::vector<Image>& images = request.images = recipe_.images_of(request);
  const int64_t length = recipe_.image_length;
  const int kind = images.empty() ? 0 : choices_.weighted({3, 2, 1, 1});
  if (kind == 0) {
    const int64_t last = std::max<int64_t>(0, request.prompt - length);
    const int64_t any = choices_.between(0, last);
    const int64_t on_edge = any / recipe_.block_size * recipe_.block_size;
    const int64_t after = images.empty() ? 0 : images.back().at + length;
    const int64_t before = images.empty() ? last : std::max<int64_t>(0, images.front().at - length);
    const int64_t at = choices_.pick({any, on_edge, after, before, last});
    images.push_back({choices_.pick(labels), at});
  } else {
    Image& image = images[choices_.below(images.size())];
    if (kind == 1) image.id = other_label(choices_, image.id);
    if (kind == 2) image.at = std::max<int64_t>(0, image.at + choices_.pick({1, -1}));
    if (kind == 3) std::swap(image.id, images.front().id);
  }
  std::erase_if(images, [](const Image& image) { return image.id == 0; });
  std::ranges::stable_sort(images, {}, &Image::at);
  images = recipe_.images_of(request);
}

void shrink_identities(Shrinking<PrefixRecipe>& search) {
  // Requests that share a part stay equal only if all of them lose it at once, so that is tried first.
  const auto for_all = [&](const std::function<void(Request&)>& edit) {
    search.attempt([&](PrefixRecipe& recipe) { std::ranges::for_each(recipe.requests, edit); });
    for (std::size_t i = 0; i < search.best().requests.size(); ++i)
      search.attempt([&](PrefixRecipe& recipe) { edit(recipe.requests[i]); });
  };
  for_all(drop_lora);
  for_all([](Request& request) { request.lora_name.reset(); });
  for_all([](Request& request) { request.salt = 0; });
  for_all([](Request& request) { request.images.clear(); });
  for (std::size_t i = 0; i < search.best().requests.size(); ++i) {
    search.drop(std::ssize(search.best().requests[i].images),
                [&](PrefixRecipe& recipe, int64_t first, int64_t count) {
                  erase_run(recipe.requests[i].images, first, count);
                });
  }
  search.attempt(renumber_labels);
}

}  // namespace warpsift::kv
