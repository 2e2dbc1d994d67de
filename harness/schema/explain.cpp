#include "harness/schema/explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "harness/run/claims.hpp"
#include "harness/schema/arguments.hpp"
#include "harness/schema/reference_runner.hpp"

namespace warpsift::schema {
namespace {

constexpr int64_t figure_columns = 10;
/// A claim about a choice lists the line that holds it, if that is no longer than this.
constexpr int64_t longest_claimed_line = 64;

std::string value_text(DType dtype, double value) {
  if (is_unspecified(value)) return "any";
  return is_integer(dtype) ? fmt::format("{:.0f}", value) : fmt::format("{:.7g}", value);
}

std::string name_at(const Operand& operand, int64_t element) {
  return fmt::format("{}[{}]", operand.argument.name, fmt::join(index_at(operand.shape, element), ", "));
}

/// Whether an output element still holds poison. In a dtype of one byte, poison is also a valid result, so it
/// never counts.
bool is_unwritten(const Operand& operand, const Call& call, int64_t element) {
  if (operand.argument.role != Role::output || size_of(operand.dtype) == 1) return false;
  const Tensor tensor = call.after(operand.argument.name);
  const int64_t width = operand.shape.back();
  const std::byte* const bytes =
      tensor.address() +
      (tensor.layout().line_offset(element / width) + element % width) * size_of(operand.dtype);
  return std::all_of(bytes, bytes + size_of(operand.dtype),
                     [&](std::byte byte) { return byte == call.output_fill(); });
}

/// The neighbours of a wrong element, with a bar for each one's error.
Figure figure_of(const ResultComparison& comparison, const Call& call, int64_t wrong) {
  const Operand& operand = comparison.operand();
  const int64_t width = operand.shape.size() > 1 ? operand.shape.back() : comparison.size();
  const int64_t start = wrong - wrong % width;
  const auto [first, end] = window_around(wrong % width, figure_columns, width);
  Shape leading = index_at(operand.shape, wrong);
  leading.pop_back();
  Figure figure{
      .title = fmt::format("{}[{}{}{}:{}]", operand.argument.name, fmt::join(leading, ", "),
                           leading.empty() ? "" : ", ", first, end),
      .rows = {{"index"}, {"reference"}, {"tolerance"}, {"actual"}},
      .legend = "Marked elements are outside their tolerance. A bar shows the size of an element's error."};
  for (int64_t element = start + first; element < start + end; ++element) {
    const Mark mark = std::ranges::binary_search(comparison.suspects(), element) ? Mark::wrong : Mark::plain;
    const double expected = comparison.expected(element);
    const double error = is_unspecified(expected) ? 0 : std::abs(comparison.actual(element) - expected);
    figure.rows[0].cells.push_back({fmt::to_string(element - start), mark});
    figure.rows[1].cells.push_back({value_text(operand.dtype, expected)});
    figure.rows[2].cells.push_back({fmt::format("{:.2g}", comparison.tolerance(element)), Mark::faint});
    const bool blank = is_unwritten(operand, call, element);
    figure.rows[3].cells.push_back(
        {blank ? "unwritten" : value_text(operand.dtype, comparison.actual(element)), mark});
    figure.bars.push_back(std::isfinite(error) && !blank ? error : 0);
  }
  return figure;
}

Claim claim_of(const ResultComparison& comparison, const Call& call, int64_t wrong) {
  const Operand& operand = comparison.operand();
  const Elements element{operand.argument.name, index_at(operand.shape, wrong)};
  if (operand.argument.given) {
    // Other answers than the reference's are right too, so all that is known is that this one is not.
    Elements line = element;
    if (operand.shape.size() > 1 && operand.shape.back() <= longest_claimed_line) {
      line.index.back() = 0;
      line.length = operand.shape.back();
    }
    return *detail_of(claiming_otherwise({}, call, line)).claim;
  }
  const auto [low, high] = comparison.allowed(wrong);
  if (low != 0 || comparison.actual(wrong) != 0) return {element.are_within(low, high)};
  // Only its bits tell one zero from the other.
  const uint64_t bits = std::signbit(low) ? uint64_t{1} << (8 * size_of(operand.dtype) - 1) : 0;
  return {equal_bits(call, element, reinterpret_cast<const std::byte*>(&bits))};
}

}  // namespace

Failure explain(const ResultComparison& comparison, const Call& call, const std::string& remark) {
  const Operand& operand = comparison.operand();
  const int64_t wrong = comparison.suspects().front();
  const double tolerance = comparison.tolerance(wrong);
  const std::string expected = value_text(operand.dtype, comparison.expected(wrong)) +
                               (tolerance > 0 ? fmt::format(" +- {:.2g}", tolerance) : "");
  const std::string actual = value_text(operand.dtype, comparison.actual(wrong));
  const bool untouched =
      operand.argument.role == Role::in_out &&
      comparison.expected(wrong) == operand.expansion.values(operand.argument.index)[wrong];
  const bool blank = is_unwritten(operand, call, wrong);
  const std::string what = blank       ? "was never written"
                           : untouched ? fmt::format("must stay {}, but is {}", expected, actual)
                           : operand.argument.given
                               ? fmt::format("cannot be {}; one right answer is {}", actual, expected)
                               : fmt::format("is {}, but the reference gives {}", actual, expected);
  Failure failure{blank ? Check::memory : Check::oracle, blank ? "unwritten" : operand.argument.name,
                  fmt::format("{} {} ({} of {} elements wrong; {}){}{}", name_at(operand, wrong), what,
                              comparison.suspects().size(), comparison.size(),
                              describe_case(operand.expansion), remark.empty() ? "" : ": ", remark),
                  expected, blank ? "the poison that it held before the call" : actual};
  return with_claim(with_figure(std::move(failure), figure_of(comparison, call, wrong)),
                    claim_of(comparison, call, wrong));
}

Failure explain_padding(const Operand& operand, const Call& call, int64_t element, double actual) {
  const std::string expected = value_text(operand.dtype, *operand.argument.padding);
  const std::string found =
      is_unwritten(operand, call, element) ? "unwritten" : value_text(operand.dtype, actual);
  return claiming(
      {Check::oracle, "padding-rows",
       fmt::format("{} is in a padding row and must be {}, but is {} ({})", name_at(operand, element),
                   expected, found, describe_case(operand.expansion)),
       expected, found},
      call, Elements{operand.argument.name, index_at(operand.shape, element)}.are(*operand.argument.padding));
}

}  // namespace warpsift::schema
