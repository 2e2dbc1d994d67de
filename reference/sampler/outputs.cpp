// An output shows a token unless it holds the mark of a dropped one. A faint token is one whose right value
// can round to that mark: kept or not, it may be hidden.
#include "reference/sampler/outputs.hpp"

#include <cmath>

namespace warpsift::sampler {
namespace {

using Kind = Breach::Kind;

constexpr double u = unit_roundoff(DType::float32);
constexpr float smallest_normal = std::numeric_limits<float>::min();

/// Checks which tokens are shown, given the largest faint value and that none is shown that had to go.
std::optional<Breach> check_kept_set(const Weights& row, const Survivors& survivors, Floats out, float mark,
                                     float faint) {
  const Floats in = row.values();
  const int vocab = length(in);
  const Leaders must = survivors.must;
  const Leaders may = survivors.may;
  const auto surely_dropped = [&](int i) { return (out[i] == mark) & (in[i] > faint); };
  if (const auto token = first_where(vocab, [&](int i) { return surely_dropped(i) & must.hold(in[i], i); })) {
    return Breach{Kind::dropped, *token};
  }
  if (must == may && faint < row.top()) return std::nullopt;

  const int shown = count_where(vocab, [&](int i) { return out[i] != mark; });
  const int perhaps_kept = count_where(vocab, [&](int i) { return may.hold(in[i], i) & !surely_dropped(i); });
  if (shown == 0 || shown > survivors.most || perhaps_kept < survivors.fewest) return Breach{Kind::count};
  if (must.value == may.value && !survivors.whole_ties) return std::nullopt;

  const float lowest = -max_of(vocab, [&](int i) { return out[i] != mark ? -in[i] : -infinity; });
  const auto clear_of = static_cast<float>(row.blur(lowest, survivors.ranks).high);
  const bool whole_ties = survivors.whole_ties;
  const auto outranks = [&](int i) { return (in[i] > clear_of) | (whole_ties & (in[i] == lowest)); };
  if (const auto token = first_where(vocab, [&](int i) { return surely_dropped(i) & outranks(i); })) {
    const auto other = first_where(vocab, [&](int i) { return (out[i] != mark) & (in[i] == lowest); });
    return Breach{Kind::out_of_order, *token, *other};
  }
  return std::nullopt;
}

/// The largest value that is faint in a masked row.
float faint_when_masked(const Weights& row, DType dtype) {
  const Rules& rules = row.rules();
  if (rules.probs) return rules.subnormals == Subnormals::flushed ? std::nextafter(smallest_normal, 0.0F) : 0;
  if (row.divisor() >= 1) return -infinity;
  const bool half = dtype == DType::float16 || rules.working_dtype == DType::float16;
  return static_cast<float>(-0.99 * (half ? 65504 : std::numeric_limits<float>::max()) * row.divisor());
}

std::optional<Breach> check_masked(const Weights& row, const Survivors& survivors, const Output& output,
                                   float mark) {
  const Floats in = row.values();
  const Floats out = output.values;
  if (auto breach = check_kept_set(row, survivors, out, mark, faint_when_masked(row, output.dtype)))
    return breach;

  const Rules& rules = row.rules();
  const bool scaled = row.divisor() != 1;
  const double relative =
      scaled ? 4 * u + 2 * unit_roundoff(rules.working_dtype) + unit_roundoff(output.dtype) : 0;
  const double absolute = scaled ? underflow_of(rules.working_dtype) + underflow_of(output.dtype) : 0;
  const auto allowed = [&](int i) -> Interval {
    const double value = in[i] / row.divisor();
    if (std::isinf(value)) return {value, value};
    const bool flushable = rules.subnormals == Subnormals::flushed && std::abs(in[i]) < smallest_normal;
    const double slack = std::abs(value) * (flushable ? 1 + relative : relative) + absolute;
    return {value - slack, value + slack};
  };
  const auto wrong = [&](int i) { return !allowed(i).holds(out[i]); };
  // Most values pass this test, which is stricter and much quicker.
  const auto scale = static_cast<float>(1 / row.divisor());
  const auto quick = static_cast<float>(std::max(0.0, relative - 3 * u));
  const auto suspect = [&](int i) {
    const float size = std::abs(out[i]);
    return (out[i] != mark) & !((std::abs(out[i] - in[i] * scale) <= quick * size) & (size < infinity));
  };
  if (const auto token = first_where(length(in), suspect, wrong))
    return Breach{Kind::value, *token, 0, allowed(*token)};
  return std::nullopt;
}

/// The probabilities that a kernel may give to a row's kept tokens.
struct Normalised {
  const Weights& row;
  const Output& output;
  Interval mass;      // Of the kept tokens; the faint ones make it uncertain.
  double mass_error;  // As a logarithm, with the rounding of the quotient.
  bool one_hot;

  Interval allowed(float value) const {
    const double error =
        one_hot ? 8 * u + 2 * unit_roundoff(row.rules().working_dtype) : row.error(value) + mass_error;
    const double log_weight = row.log_of(value);
    const double underflow = row.underflow() / mass.low + underflow_of(output.dtype);
    const Interval logs = one_hot ? Interval{-error, error}
                                  : Interval{log_weight - std::log(mass.high) - error,
                                             std::min(log_weight - std::log(mass.low) + error, mass_error)};
    const Interval chance{std::max(0.0, std::exp(logs.low) - underflow), std::exp(logs.high) + underflow};
    if (output.form == Form::probabilities) return chance;
    // Taking the logarithm costs 3 ulp, or 2^-21 near 1.
    const Interval result{std::log(chance.low), std::log(chance.high)};
    return {result.low - 6 * u * std::abs(result.low) - 8 * u,
            result.high + 6 * u * std::abs(result.high) + 8 * u};
  }
};

/// The first of the candidates whose result is wrong. Most pass a test that is stricter and much quicker.
std::optional<int> first_misweighed(const Normalised& normalised, Floats in, Floats out,
                                    const double* weights, float mark) {
  const Weights& row = normalised.row;
  const auto wrong = [&](int i) { return !normalised.allowed(in[i]).holds(out[i]); };
  const double quick = normalised.one_hot ? 0 : std::min(normalised.mass_error, 0.5) / 2;
  if (normalised.output.form == Form::probabilities) {
    const double scale = 1 / normalised.mass.low;
    const auto near = [&](int i) {
      return std::abs(out[i] - weights[i] * scale) <= quick * weights[i] * scale;
    };
    return first_where(
        length(in), [&](int i) { return (out[i] != mark) & !near(i); }, wrong);
  }
  if (row.rules().probs)
    return first_where(
        length(in), [&](int i) { return out[i] != mark; }, wrong);
  const double scale = 1 / row.divisor();
  const double top = row.top();
  const double log_mass = std::log(normalised.mass.low);
  const auto near = [&](int i) { return std::abs(out[i] - ((in[i] - top) * scale - log_mass)) <= quick; };
  return first_where(
      length(in), [&](int i) { return (out[i] != mark) & !near(i); }, wrong);
}

std::optional<Breach> check_normalised(const Weights& row, const Survivors& survivors, const Output& output,
                                       float mark, Scratch& scratch) {
  // Only the tokens that may be kept are weighed.
  const auto is_candidate = [all = row.values(), may = survivors.may](int i) { return may.hold(all[i], i); };
  Floats in = row.values();
  Floats out = output.values;
  if (survivors.may != Leaders::from(-infinity)) {
    float* to_in = scratch.candidates.values.get();
    float* to_out = scratch.first.values.get();
    const int count = pack_where(length(in), is_candidate, [&](int i, int j) {
      to_in[j] = in[i];
      to_out[j] = out[i];
    });
    in = Floats(to_in, count);
    out = Floats(to_out, count);
  }
  double* weights = scratch.candidates.weights.get();
  row.weigh(in, weights);

  const double candidate_mass = sum_of(length(in), [&](int i) { return weights[i]; });
  const double mass_error = row.mass_error(survivors.most) + 4 * u + unit_roundoff(output.dtype);
  const double faint_weight =
      (row.underflow() + underflow_of(output.dtype) * candidate_mass) * (2 + mass_error);
  const double faint_value = row.value_weighing(faint_weight);
  const double faint_bound =
      row.value_weighing(faint_weight * std::exp(row.error(std::min<double>(faint_value, row.top()))));
  const auto faint = static_cast<float>(faint_bound);
  if (auto breach = check_kept_set(row, survivors, output.values, mark, faint)) return breach;

  const double shown_mass = sum_of(length(in), [&](int i) { return weights[i] * (out[i] != mark); });
  const double faint_mass =
      sum_of(length(in), [&](int i) { return weights[i] * ((out[i] == mark) & (in[i] <= faint)); });
  const Normalised normalised{
      row, output, {shown_mass, shown_mass + faint_mass}, mass_error, survivors.most == 1};
  const std::optional<int> candidate = first_misweighed(normalised, in, out, weights, mark);
  if (!candidate) return std::nullopt;
  int passed = 0;
  const auto token =
      first_where(length(row.values()), is_candidate, [&](int) { return passed++ == *candidate; });
  return Breach{Kind::value, *token, 0, normalised.allowed(in[*candidate])};
}

}  // namespace

float dropped_mark(Form form, const Rules& rules) {
  return form == Form::probabilities || (form == Form::masked && rules.probs) ? 0 : -infinity;
}

std::optional<Breach> find_breach(const Weights& row, const Survivors& survivors, const Output& output,
                                  Scratch& scratch) {
  const Floats in = row.values();
  const Floats out = output.values;
  const float mark = dropped_mark(output.form, row.rules());
  const Leaders may = survivors.may;
  if (const auto token =
          first_where(length(in), [&](int i) { return (out[i] != mark) & !may.hold(in[i], i); })) {
    return Breach{Kind::kept, *token};
  }
  if (output.form == Form::masked) return check_masked(row, survivors, output, mark);
  return check_normalised(row, survivors, output, mark, scratch);
}

bool is_hopeless(const Weights& row, int token) {
  // The smallest float32 is exp(-103.3), and Gumbel noise from 64 random bits stays under 45.
  const float value = row.values()[token];
  if (row.rules().probs) return value == 0;
  return row.log_of(value) + row.error(value) < -110;
}

}  // namespace warpsift::sampler
