#include "emulator/machine/shadow.hpp"

#include "emulator/machine/random.hpp"

namespace warpsift::emulator {
namespace {

/// The pages of a larger launch are given back when the next one starts.
constexpr size_t kept_pages = 8192;

}  // namespace

void GlobalShadow::start(uint32_t time) {
  started_ = time;
  latest_ = nullptr;
  if (pool_.size() > kept_pages) {
    pool_.resize(kept_pages);
    in_use_ = {};
  }
  in_use_.clear();
}

GlobalShadow::Page& GlobalShadow::look_up(uintptr_t begin) {
  const auto [entry, added] = in_use_.try_emplace(begin, nullptr);
  if (added) {
    if (pool_.size() < in_use_.size()) pool_.push_back(std::make_unique<Page>());
    entry->second = pool_[in_use_.size() - 1].get();
    entry->second->begin = begin;
    entry->second->was_read = false;
  }
  latest_ = entry->second;
  return *latest_;
}

const Stamp* GlobalShadow::write_at(uintptr_t address) const {
  const auto found = in_use_.find(address - address % page_bytes);
  if (found == in_use_.end()) return nullptr;
  const Stamp& stamp = found->second->writes[word_in_page(address)].stamp;
  return stamp.time >= started_ ? &stamp : nullptr;
}

template <class Visit>
void GlobalShadow::for_each_written(Visit visit) const {
  for (const auto& [begin, page] : in_use_) {
    auto* const words = reinterpret_cast<uint32_t*>(begin);
    for (size_t i = 0; i < page_words; ++i) {
      if (page->writes[i].stamp.time >= started_) visit(words[i], page->writes[i].original);
    }
  }
}

void GlobalShadow::undo() const {
  for_each_written([](uint32_t& word, uint32_t original) { word = original; });
}

uint64_t GlobalShadow::digest() const {
  uint64_t sum = 0;
  for_each_written([&](const uint32_t& word, uint32_t original) {
    if (word != original) sum += Random(Random(reinterpret_cast<uintptr_t>(&word))() + word)();
  });
  return sum;
}

}  // namespace warpsift::emulator
