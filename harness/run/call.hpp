#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "harness/run/arena.hpp"
#include "model/op_spec.hpp"
#include "model/tensor.hpp"

namespace warpsift {

struct MatrixFill;

/// Fills outputs before a call. It reads as a huge number or a NaN in every dtype.
inline constexpr std::byte poison{0x7E};
/// Replaces poison in a second launch, to tell an unwritten element from a result that happens to have the
/// bits of poison.
inline constexpr std::byte second_poison{0x7D};
/// Fills guard bands and the gaps of inputs. It is not poison, so a result copied from there is not taken for
/// unwritten.
inline constexpr std::byte guard{0x7F};
/// The alignment of every storage, as cudaMalloc gives it, and the least width of a guard band.
inline constexpr std::size_t guard_band_bytes = 256;
/// From this size on, a GPU fills or searches a tensor in less time than the host.
inline constexpr std::size_t large_tensor_bytes = std::size_t{1} << 17;

/// What is promised about the leading rows (indices of dimension 0) of a tensor that a target writes.
struct Rows {
  static constexpr int64_t all = std::numeric_limits<int64_t>::max();

  int64_t written = all;  ///< The target must write every element of these.
  int64_t settled = all;  ///< A repeatable target must give the same bits in these on every run.
};

/// The arguments of one call, as they are before it and after it.
///
/// The op declares each argument and fills in what the target reads. Before a judge sees the call, the
/// harness has checked that the inputs, the gaps between strided elements and the guard bands around every
/// tensor are unchanged.
class Call {
 public:
  struct Argument {
    std::string name;
    Role role;
    Layout layout;
    Rows rows;
    bool on_host = false;
    /// If set, the device fills the argument with this byte, and the `before` image is not used.
    std::optional<std::byte> fill;
    bool scratch = false;   ///< Its content after the call is of no interest.
    std::size_t start = 0;  ///< The offset of its storage in its image.
    std::size_t bytes = 0;
    std::optional<Layout> far;                           ///< See `spread`.
    std::function<bool(const Shape& index)> is_settled;  ///< See `settle`.
    std::shared_ptr<const MatrixFill> matrix_fill;       ///< See `leave_to_device`.
    /// Set after the call by a device that has checked the argument itself. For an input it means unchanged,
    /// and the input is then not copied back. For an output it means that no poison is left.
    mutable bool found_clean = false;

    /// The layout that the target is given.
    const Layout& target_layout() const { return far ? *far : layout; }
  };

  /// The storage of several arguments, one after another, with a guard band before and after each.
  struct Image {
    Arena before;
    Arena after;
    std::size_t bytes = 0;
  };

  /// Removes all arguments, which invalidates their views.
  void clear();

  /// A device tensor that must come back unchanged. Fill every element.
  Tensor input(std::string_view name, Layout layout);
  /// A device tensor that the target may change; the judge decides how. Fill every element.
  Tensor in_out(std::string_view name, Layout layout, Rows rows = {0, 0});
  /// An `input`, which the target may overwrite if its contract has `in_place`.
  Tensor main_input(std::string_view name, Layout layout, const Contract& contract);
  /// A device tensor that the target fills. It starts as poison.
  void output(std::string_view name, Layout layout, Rows rows = {});

  /// Tells `leave_to_device` how to ask whether the device can fill a matrix. This lasts until `clear`.
  void offer_device(std::function<bool()> can_fill) { device_can_fill_ = std::move(can_fill); }
  /// Leaves it to the device to fill the matrix `name` from `make_fill()`, if it can and that is worth it.
  /// `before` then has the elements only after the call. If this returns false, the op must fill them.
  bool leave_to_device(std::string_view name, const std::function<MatrixFill()>& make_fill);

  /// Fills all outputs with another byte than poison.
  void refill_outputs(std::byte fill);
  /// The byte that outputs hold before the call.
  std::byte output_fill() const { return output_fill_; }

  /// Gives the target a huge tensor with the layout `far`, whose last rows are those of the device argument
  /// `name`. Only its outermost strides and its height may differ. The rest of it is never filled or fetched:
  /// `before`, `after` and the guards still see the small layout.
  void spread(std::string_view name, Layout far);

  /// Names the elements of an argument that a repeatable target must give the same bits in, for an argument
  /// where `Rows::settled` cannot describe them. `is_settled` is called after the launch, and only for
  /// elements that differ.
  void settle(std::string_view name, std::function<bool(const Shape& index)> is_settled);

  /// The target's scratch tensor.
  void workspace(int64_t bytes, std::byte fill);

  /// A scalar argument on the host, which applies to the whole batch.
  void integer(std::string_view name, int64_t value);
  void number(std::string_view name, double value);
  /// Tensors in host memory, for a target that runs on the host, such as a block manager.
  Tensor host_input(std::string_view name, Layout layout);
  void host_output(std::string_view name, Layout layout);

  bool has(std::string_view name) const;
  /// An input or in_out argument, as the target got it.
  Tensor before(std::string_view name) const { return before(find(name)); }
  /// Any argument, as the target left it. A unit test of a judge writes made-up outputs here.
  Tensor after(std::string_view name) const { return after(find(name)); }

  /// A hash of the names, layouts and bits of everything that the target reads. Tests use it to check that a
  /// stored case still expands to the same bits.
  uint64_t digest() const;

  /// Copies the state before the call to the state after it, as if the target had done nothing.
  void mirror() const;

  const std::deque<Argument>& arguments() const { return arguments_; }
  const Image& device_image() const { return device_; }
  const Image& host_image() const { return host_; }
  const Image& image(const Argument& argument) const { return argument.on_host ? host_ : device_; }
  Tensor before(const Argument& argument) const {
    return {argument.layout, image(argument).before.data() + argument.start};
  }
  Tensor after(const Argument& argument) const { return {argument.layout, storage_after(argument)}; }
  std::byte* storage_after(const Argument& argument) const {
    const bool unchanged = argument.found_clean && argument.role == Role::input;
    return (unchanged ? image(argument).before : image(argument).after).data() + argument.start;
  }

 private:
  Tensor add(Argument argument);
  const Argument& find(std::string_view name) const;

  Image device_;
  Image host_;
  std::deque<Argument> arguments_;
  std::byte output_fill_ = poison;
  std::function<bool()> device_can_fill_;
};

}  // namespace warpsift
