#include "harness/ops/sampler/alone.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/run/elements.hpp"

namespace warpsift::sampler {
namespace {

/// One row of one tensor.
struct Bits {
  std::string_view tensor;
  std::vector<std::byte> bytes;
};

/// What one output row was given by chance, and what it gave.
struct Result {
  int64_t row;
  std::vector<Bits> coins;
  std::vector<Bits> outputs;
};

bool is_matrix(const Tensor& tensor) { return tensor.layout().shape.size() > 1; }

Bits bits_of(std::string_view name, const Tensor& tensor, int64_t row) {
  const int64_t count = is_matrix(tensor) ? tensor.size(1) : 1;
  return {name, {tensor.address({row}), tensor.address({row}) + count * size_of(tensor.dtype())}};
}

Result result_of(const Batch& batch, const Call& call, int64_t row) {
  Result result{row};
  for (const std::string_view name : batch.coins) {
    if (call.has(name)) result.coins.push_back(bits_of(name, call.before(name), row));
  }
  for (const std::string_view name : batch.outputs) {
    if (call.has(name)) result.outputs.push_back(bits_of(name, call.after(name), row));
  }
  return result;
}

std::optional<Failure> compare(const Result& batched, const Call& alone) {
  for (const Bits& then : batched.outputs) {
    const Tensor tensor = alone.after(then.tensor);
    const std::vector<std::byte> now = bits_of(then.tensor, tensor, 0).bytes;
    if (now == then.bytes) continue;
    const auto at = static_cast<std::size_t>(std::ranges::mismatch(now, then.bytes).in1 - now.begin());
    const std::string column = is_matrix(tensor) ? fmt::format(", {}", at / size_of(tensor.dtype())) : "";
    const std::string expected = element_text(tensor.dtype(), now.data(), at);
    const std::string actual = element_text(tensor.dtype(), then.bytes.data(), at);
    return Failure{
        Check::batch, "row-alone",
        fmt::format("{}[{}{}] is {} in this batch, but {} when its row is launched alone and contiguous",
                    then.tensor, batched.row, column, actual, expected),
        expected, actual};
  }
  return std::nullopt;
}

}  // namespace

int64_t least_height(const Contract& contract) {
  int64_t height = 1;
  while (!contract.limit("rows").allows(height)) ++height;
  return height;
}

Verdict check_rows_alone(const Batch& batch, Launcher& launcher) {
  if (batch.real_rows == 0) return Verdict::pass();
  Call& whole = launcher.new_call();
  batch.expand(whole);
  launcher.launch("run");
  std::vector<Result> results;
  for (const int64_t row : std::set<int64_t>{0, batch.real_rows / 2, batch.real_rows - 1}) {
    if (batch.has_result(row)) results.push_back(result_of(batch, whole, row));
  }

  for (const Result& result : results) {
    Call& alone = launcher.new_call();
    batch.expand_alone(result.row, alone);
    for (const Bits& coin : result.coins) std::ranges::copy(coin.bytes, alone.before(coin.tensor).address());
    launcher.launch("run");
    if (auto failure = compare(result, alone)) return Verdict::fail(std::move(*failure));
  }
  return Verdict::pass();
}

}  // namespace warpsift::sampler
