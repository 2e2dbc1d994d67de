#include "generators/shrink_fields.hpp"

#include <fmt/format.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <tuple>

#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

using Pointer = Json::json_pointer;

/// The items of a longer list are not edited one by one.
constexpr std::size_t most_edited_items = 16;
/// A larger whole number is taken for a seed.
constexpr int64_t largest_count = 1 << 28;

class JsonShrinker {
 public:
  JsonShrinker(const std::function<void(Field&)>& write_best, const Contract& contract,
               const FieldHints& hints, const std::function<bool(const Json&)>& attempt)
      : write_best_(write_best), contract_(contract), hints_(hints), attempt_(attempt), words_(hints.words) {
    for (const std::vector<DType>* dtypes : {&contract.index_dtypes, &contract.dtypes})
      words_.insert(words_.begin(), name_of(plainest_dtype(*dtypes)));
  }

  /// Leaving keys out is cheap and often makes others pointless, so all of that comes first.
  void run() {
    leave_out_keys(Pointer());
    simplify(Pointer());
  }

 private:
  bool edit(const std::function<void(Json&)>& change) {
    Json candidate = best_;
    try {
      change(candidate);
      if (candidate == best_ || !attempt_(candidate)) return false;
    } catch (const InputError&) {
      return false;
    }
    best_ = Field::write(write_best_);
    return true;
  }

  bool set(const Pointer& place, const Json& value) {
    return best_.contains(place) && edit([&](Json& json) { json[place] = value; });
  }

  bool is_kept(const Pointer& place) const {
    const std::string path = place.to_string();
    return std::ranges::any_of(hints_.kept,
                               [&](auto key) { return path.ends_with(std::string(1, '/').append(key)); });
  }

  bool holds_kept_key(const Pointer& place) const {
    if (!best_[place].is_structured()) return false;
    return std::ranges::any_of(best_[place].items(), [&](const auto& item) {
      return is_kept(place / item.key()) || holds_kept_key(place / item.key());
    });
  }

  /// The places just inside this one that may be edited. An edit of one may remove another.
  std::vector<Pointer> parts_of(const Pointer& place) const {
    std::vector<Pointer> parts;
    if (!best_.contains(place)) return parts;
    const Json& value = best_[place];
    if (!value.is_object() && (!value.is_array() || value.size() > most_edited_items)) return parts;
    for (const auto& item : value.items()) {
      if (!is_kept(place / item.key())) parts.push_back(place / item.key());
    }
    return parts;
  }

  void leave_out_keys(const Pointer& place) {
    if (best_.contains(place) && best_[place].is_array() && !holds_kept_key(place)) drop_items(place);
    for (const Pointer& part : parts_of(place)) {
      const bool erasable = best_.contains(part) && best_[place].is_object() && !holds_kept_key(part);
      if (!erasable || !edit([&](Json& json) { json[place].erase(part.back()); })) leave_out_keys(part);
    }
  }

  void drop_items(const Pointer& place) {
    Shrinking<Json> items(best_[place], [&](const Json& fewer) { return set(place, fewer); });
    items.drop(std::ssize(best_[place]),
               [](Json& list, int64_t first, int64_t count) { erase_run(list, first, count); });
  }

  void simplify(const Pointer& place) {
    for (const Pointer& part : parts_of(place)) simplify(part);
    if (place.empty() || !best_.contains(place)) return;
    const Json value = best_[place];
    if (value.is_number_integer() && (place.back() == "seed" || value > largest_count)) {
      // Seeds have no order that a search could use, so only the smallest few are tried.
      for (int seed = 1; seed < 4 && seed < value; ++seed) {
        if (set(place, seed)) return;
      }
    } else if (value.is_number_integer()) {
      const auto start = value.get<int64_t>();
      Shrinking<int64_t> number(0, [&](int64_t magnitude) {
        return worth_trying(contract_, place.back(), start, magnitude) &&
               set(place, start < 0 ? -magnitude : magnitude);
      });
      number.lower(std::abs(start), 0, [](int64_t& magnitude, int64_t to) { magnitude = to; });
    } else if (value.is_number_float()) {
      for (const double plain : plainer_numbers(value, {1, 2, 0.5})) {
        if (set(place, plain)) return;
      }
    } else if (value.is_string()) {
      for (const std::string_view word : words_) {
        if (word == value.get<std::string>() || set(place, word)) return;
      }
    }
  }

  const std::function<void(Field&)>& write_best_;
  const Contract& contract_;
  const FieldHints& hints_;
  const std::function<bool(const Json&)>& attempt_;
  std::vector<std::string_view> words_;
  Json best_ = Field::write(write_best_);
};

/// Orders numbers by how easy they are to read.
auto awkwardness(double value) {
  return std::tuple(fmt::to_string(shortest_as_float(value)).size(), std::isnan(value), std::abs(value));
}

}  // namespace

void shrink_json(const std::function<void(Field&)>& write_best, const Contract& contract,
                 const FieldHints& hints, const std::function<bool(const Json&)>& attempt) {
  JsonShrinker(write_best, contract, hints, attempt).run();
}

std::vector<double> plainer_numbers(double value, std::vector<double> usual) {
  for (int digits = 1; digits <= 4 && std::abs(value) >= FLT_MIN && std::isfinite(value); ++digits)
    usual.push_back(std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr));
  std::erase_if(usual, [&](double other) { return awkwardness(other) >= awkwardness(value); });
  return usual;
}

double shortest_as_float(double value) {
  const auto narrow = static_cast<float>(value);
  const double shortest = std::strtod(fmt::to_string(narrow).c_str(), nullptr);
  return static_cast<float>(shortest) == narrow ? shortest : narrow;
}

bool worth_trying(const Contract& contract, std::string_view size, int64_t before, int64_t after) {
  return before == after || !contains(contract.recompiles_on, size) || !contract.limit(size).values.empty() ||
         std::has_single_bit(static_cast<uint64_t>(after));
}

}  // namespace warpsift
