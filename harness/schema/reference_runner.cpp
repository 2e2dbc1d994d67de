#include "harness/schema/reference_runner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cfloat>
#include <deque>
#include <warpsift/reference.hpp>

#include "generators/domains/layouts.hpp"
#include "harness/run/launcher.hpp"

namespace warpsift::schema {
namespace {

/// What an output holds before the reference runs, whether as a float64 or as an int64.
constexpr int64_t open_bits = std::to_integer<int64_t>(poison) * 0x0101010101010101;

/// The errors that the contract allows a kernel.
define::Noise::Model noise_model(const Contract& contract, DType dtype, int64_t run) {
  // A GPU's fast division, square root and exponential are off by two units in the last place.
  constexpr double float32_roundoff = 0x1p-22;
  // A tensor core cuts off the bits that TF32 lacks, and does not round them.
  constexpr double tf32_roundoff = 0x1p-10;
  const auto rule = contract.rules.find("working_dtype");
  const std::string_view working = rule != contract.rules.end() ? std::string_view(rule->second) : "float32";
  const double stored = std::max(unit_roundoff(dtype), float32_roundoff);
  const double least = dtype == DType::float16 ? 0x1p-24 : FLT_MIN;
  const bool narrow = working != "float32";
  return {.run = static_cast<double>(run),
          .roundoff = narrow ? stored : float32_roundoff,
          .least = narrow ? least : FLT_MIN,
          .product_roundoff = std::max(narrow ? stored : float32_roundoff,
                                       working == "tf32" && dtype == DType::float32 ? tf32_roundoff : 0),
          .stored_roundoff = stored,
          .stored_least = least,
          .stored_largest = largest_of(dtype)};
}

/// The arguments of the verb "reference": dense tensors of float64 and int64 in host memory.
class ReferenceArguments {
 public:
  /// Returns the storage, in which an int64 stands in the bits of a double.
  Values& add(std::string name, Role role, bool integers, Shape shape, Values values) {
    Stored& stored = stored_.emplace_back(
        Stored{std::move(name), Layout::dense(DType::float64, std::move(shape)), std::move(values)});
    for (double& value : stored.values) {
      if (integers && !is_unspecified(value)) value = std::bit_cast<double>(static_cast<int64_t>(value));
    }
    // The ABI promises that the shape of a scalar is not null either.
    Layout& layout = stored.layout;
    layout.shape.reserve(1);
    layout.strides.reserve(1);
    const DLDataType dtype{static_cast<uint8_t>(integers ? kDLInt : kDLFloat), 64, 1};
    arguments_.push_back({stored.name.c_str(),
                          static_cast<int32_t>(role),
                          {stored.values.data(),
                           {kDLCPU, 0},
                           static_cast<int>(layout.shape.size()),
                           dtype,
                           layout.shape.data(),
                           layout.strides.data(),
                           0}});
    return stored.values;
  }

  std::span<const warpsift_argument> all() const { return arguments_; }

 private:
  struct Stored {
    std::string name;
    Layout layout;
    Values values;
  };

  std::deque<Stored> stored_;
  std::vector<warpsift_argument> arguments_;
};

bool holds_integers(const Argument& argument) {
  return argument.kind == ArgumentKind::integers || argument.kind == ArgumentKind::host_integer;
}

/// Adds the sizes, the contract's rules and the noise.
void add_settings(const Expansion& expansion, const Contract& contract, int64_t run,
                  ReferenceArguments& all) {
  const Schema& schema = expansion.schema();
  for (std::size_t size = 0; size < schema.sizes.size(); ++size) {
    if (schema.find(schema.size_names[size]) == nullptr)
      all.add(schema.size_names[size], Role::input, true, {},
              {static_cast<double>(expansion.real_sizes()[size])});
  }
  for (const Rule& rule : schema.rules)
    all.add(rule.name + '=' + contract.rule_text(rule.name), Role::input, true, {}, {1});
  const auto model =
      std::bit_cast<std::array<double, 7>>(noise_model(contract, expansion.recipe().dtype, run));
  all.add("warpsift.noise", Role::input, false, {std::ssize(model)}, {model.begin(), model.end()});
}

}  // namespace

bool is_unspecified(double value) { return std::bit_cast<int64_t>(value) == open_bits; }

std::string describe_case(const Expansion& expansion) {
  std::vector<std::string> parts;
  for (std::size_t size = 0; size < expansion.sizes().size(); ++size) {
    if (!expansion.uses(size)) continue;
    parts.push_back(fmt::format("{} = {}", expansion.schema().size_names[size], expansion.sizes()[size]));
    if (expansion.has_padding() && size == expansion.schema().batch)
      parts.back() += fmt::format(" with {} real", *expansion.recipe().real_rows);
  }
  if (expansion.recipe().dtype != DType::float32) parts.emplace_back(name_of(expansion.recipe().dtype));
  return fmt::to_string(fmt::join(parts, ", "));
}

ReferenceRunner::ReferenceRunner(const Contract& contract, CallReference call)
    : contract_(contract), call_(std::move(call)) {
  if (!contract.schema->built_in) return;
  call_ = [&contract](std::span<const warpsift_argument> arguments, int64_t) {
    contract.schema->built_in({"reference", arguments.data(), arguments.size()});
    return ReferenceStatus{};
  };
}

void ReferenceRunner::prepare(const Recipe& recipe) {
  Recipe plain = with_plain_layouts(recipe);
  plain.garbage = Garbage::zero;
  if (expansion_ && plain == recipe_) return;
  recipe_ = std::move(plain);
  expansion_.emplace(*contract_.schema, recipe_);
  try {
    answer_ = run(0, nullptr).value();
  } catch (...) {
    expansion_.reset();
    throw;
  }
}

std::optional<Results> ReferenceRunner::run(int64_t run, const Results* actual) {
  const Expansion& expansion = *expansion_;
  ReferenceArguments all;
  std::map<std::size_t, Values*> written;
  int64_t elements = 0;
  for (const Argument* argument : expansion.arguments()) {
    const int64_t count = argument->elements_at(expansion.real_sizes());
    const bool shown = argument->given && actual != nullptr;
    Values values = shown                            ? actual->at(argument->index)
                    : argument->role == Role::output ? Values(count, std::bit_cast<double>(open_bits))
                                                     : expansion.values(argument->index);
    values.resize(count);
    Values& storage =
        all.add(argument->name, shown ? Role::in_out : argument->role, holds_integers(*argument),
                argument->shape_at(expansion.real_sizes()), std::move(values));
    if (argument->is_result()) written[argument->index] = &storage;
    elements = std::max(elements, count);
  }
  add_settings(expansion, contract_, run, all);

  const auto [status, message] = call_(all.all(), elements);
  if (status != WARPSIFT_OK && run > 0) return std::nullopt;
  if (status == WARPSIFT_DECLINED)
    throw CaseEnded{{Outcome::declined, {}, "the reference declines: " + message}};
  if (status == WARPSIFT_UNAVAILABLE) throw CaseEnded{{Outcome::not_runnable, {}, message}};
  if (run == 0) remark_ = status == WARPSIFT_OK ? message : "";
  const Schema& schema = expansion.schema();
  // Much plain code cannot take an empty tensor. Then only the harness's own checks apply.
  const bool without_rows = schema.batch && expansion.real_sizes()[*schema.batch] == 0;
  if (status != WARPSIFT_OK && !without_rows)
    throw Mistake(fmt::format("failed on a case with {}: {}", describe_case(expansion), message));

  Results results;
  for (const auto& [index, storage] : written) {
    Values& values = results[index] = std::move(*storage);
    if (status != WARPSIFT_OK) std::ranges::fill(values, std::bit_cast<double>(open_bits));
    if (!holds_integers(schema.arguments[index])) continue;
    for (double& value : values) {
      if (!is_unspecified(value)) value = static_cast<double>(std::bit_cast<int64_t>(value));
    }
  }
  return results;
}

}  // namespace warpsift::schema
