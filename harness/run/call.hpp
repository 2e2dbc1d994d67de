#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <string>
#include <string_view>

#include "harness/run/arena.hpp"
#include "model/op_spec.hpp"
#include "model/tensor.hpp"

namespace warpsift {

/// Fills guard bands, gaps and outputs. It reads as a huge number or a NaN in every dtype.
inline constexpr std::byte poison{0x7F};

/// What is promised about the leading rows (indices of dimension 0) of a tensor that a target writes.
struct Rows {
  static constexpr int64_t all = std::numeric_limits<int64_t>::max();

  int64_t written = all;  ///< In these, no poison may survive.
  int64_t settled = all;  ///< In these, a repeatable target gives the same bits whatever the padding holds.
};

/// The arguments of one call, as they are before it and after it.
///
/// The op declares each and fills what the target reads. The harness guards them: after the call it has already
/// checked that inputs, the gaps between strided elements and the bands around every tensor are unchanged.
class Call {
 public:
  struct Argument {
    std::string name;
    Role role;
    Layout layout;
    Rows rows;
    bool on_host;
    std::size_t start;  ///< Of its storage, in both arenas.
    std::size_t bytes;
  };

  /// Forgets all arguments; their views die.
  void clear();

  /// A device tensor that must come back unchanged. Fill every element.
  Tensor input(std::string_view name, Layout layout);
  /// A device tensor that the target may change; the judge decides how. Fill every element.
  Tensor in_out(std::string_view name, Layout layout, Rows rows = {0, 0});
  /// A device tensor that the target fills. It starts as poison.
  void output(std::string_view name, Layout layout, Rows rows = {});

  /// One host number for the whole batch.
  void integer(std::string_view name, int64_t value);
  void number(std::string_view name, double value);
  /// Tensors in host memory, for a planner.
  Tensor host_input(std::string_view name, Layout layout);
  void host_output(std::string_view name, Layout layout);

  bool has(std::string_view name) const;
  /// An input or in_out argument, as the target got it.
  Tensor before(std::string_view name) const { return before(find(name)); }
  /// Any argument, as the target left it. A test of a judge writes its pretended outputs here.
  Tensor after(std::string_view name) const { return after(find(name)); }

  /// A hash of the names, layouts and bits of everything that the target reads. It pins the case format.
  uint64_t digest() const;

  const std::deque<Argument>& arguments() const { return arguments_; }
  Tensor before(const Argument& argument) const { return {argument.layout, before_.data() + argument.start}; }
  Tensor after(const Argument& argument) const { return {argument.layout, after_.data() + argument.start}; }

  /// The two images of the call: every argument's storage, with a guard band before and after each.
  const Arena& before_image() const { return before_; }
  const Arena& after_image() const { return after_; }
  std::size_t image_bytes() const { return end_; }

 private:
  Tensor add(std::string_view name, Role role, Layout layout, Rows rows, bool on_host);
  const Argument& find(std::string_view name) const;

  Arena before_;
  Arena after_;
  std::deque<Argument> arguments_;
  std::size_t end_ = 0;
};

}  // namespace warpsift
