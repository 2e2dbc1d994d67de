// ldmatrix, stmatrix, movmatrix and mma. Lane l holds parts of row l / 4 of each 8-row tile.
#include <algorithm>
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/block.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

constexpr int tile_side = 8;
constexpr uint32_t row_bytes = 16;

/// An 8 x 8 tile of 16-bit values. Row by row, it has the bytes of the register that holds it.
using Tile = std::array<std::array<uint16_t, tile_side>, tile_side>;

Tile transposed(const Tile& tile) {
  Tile result;
  for (int row = 0; row < tile_side; ++row) {
    for (int column = 0; column < tile_side; ++column) result[row][column] = tile[column][row];
  }
  return result;
}

/// The lanes that give the addresses of the tiles' rows.
Mask addressing(int tiles) { return all_lanes >> (warp_size - tile_side * tiles); }

/// Slots: the tiles, then the address. `mode` is 1 for .trans.
void load_tiles(const Op& op, Warp& warp, Mask /*lanes*/) {
  Targets targets;
  locate(op, warp, addressing(op.results), access_of(op, op.results, row_bytes, false), targets);
  warp.grid->races.note_reads(op, warp, targets, row_bytes);
  for (int i = 0; i < op.results; ++i) {
    Tile tile;
    for (int row = 0; row < tile_side; ++row)
      std::memcpy(tile[row].data(), targets.at(i * tile_side + row), row_bytes);
    *warp.row<Tile>(op.slot[i]) = op.mode != 0 ? transposed(tile) : tile;
  }
}

/// Slots and mode are those of load_tiles. The whole warp makes one access, so it is ordered with each lane.
template <int tiles>
void store_tiles(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, addressing(tiles), access_of(op, tiles, row_bytes, true), targets);
  std::array<Tile, 4> values{};
  for (int i = 0; i < tiles; ++i) {
    const Tile& tile = *warp.row<Tile>(op.slot[i]);
    values[i] = op.mode != 0 ? transposed(tile) : tile;
  }
  warp.grid->races.ordering.sync_lanes(warp, lanes);
  warp.grid->races.note_writes(op, warp, targets, values.data(), row_bytes);
  warp.grid->races.ordering.sync_lanes(warp, lanes);
  for (int row = 0; row < tiles * tile_side; ++row)
    std::memcpy(targets.at(row), values[row / tile_side][row % tile_side].data(), row_bytes);
}

/// The shape and types of an mma, packed into its ops' `immediate`.
struct Product {
  uint8_t rows, depth;
  Type::Kind a, b, c, d;
  uint8_t element_bits;
  bool saturates;
};

/// An mma has more operands than an op, so three ops unpack them here and a fourth multiplies. The warp is
/// converged, so nothing runs in between. A double holds every product and every 32-bit integer exactly.
struct Operands {
  double a[16][32];
  double b[32][8];
  double c[16][8];
};
thread_local Operands operands;

double element_of(uint32_t bits, Type::Kind kind, int width) {
  if (kind == Type::half) return half_value(bits);
  if (kind == Type::bfloat) return bfloat_value(bits);
  if (kind == Type::tf32) return std::bit_cast<float>(bits & 0xffffe000);
  if (kind == Type::ieee) return std::bit_cast<float>(bits);
  if (kind == Type::e4m3) return e4m3_value(bits);
  if (kind == Type::e5m2) return e5m2_value(bits);
  if (kind == Type::unsigned_integer) return bits & 0xff;
  return width == 8 ? int32_t{static_cast<int8_t>(bits)} : static_cast<int32_t>(bits);
}

/// Calls `visit(register, lane, position within the register, value)` for an op's `mode` registers.
template <class Visit>
void for_each_element(const Op& op, const Warp& warp, Type::Kind kind, int width, Visit visit) {
  for (int index = 0; index < op.mode; ++index) {
    const uint32_t* const row = warp.row<uint32_t>(op.slot[index]);
    for (int lane = 0; lane < warp_size; ++lane) {
      for (int part = 0; part * width < 32; ++part)
        visit(index, lane, part, element_of(row[lane] >> (part * width), kind, width));
    }
  }
}

void unpack_a(const Op& op, Warp& warp, Mask /*lanes*/) {
  const auto product = std::bit_cast<Product>(op.immediate);
  const int parts = 32 / product.element_bits;
  for_each_element(
      op, warp, product.a, product.element_bits, [&](int index, int lane, int part, double value) {
        operands.a[lane / 4 + 8 * (index % 2)][(lane % 4 + 4 * (index / 2)) * parts + part] = value;
      });
}

void unpack_b(const Op& op, Warp& warp, Mask /*lanes*/) {
  const auto product = std::bit_cast<Product>(op.immediate);
  const int parts = 32 / product.element_bits;
  for_each_element(op, warp, product.b, product.element_bits,
                   [&](int index, int lane, int part, double value) {
                     operands.b[(lane % 4 + 4 * index) * parts + part][lane / 4] = value;
                   });
}

/// The element of the accumulator that is a lane's `index`-th.
double& accumulator(int lane, int index) {
  return operands.c[lane / 4 + 8 * (index / 2)][2 * (lane % 4) + index % 2];
}

int accumulator_bits(Type::Kind kind) { return kind == Type::half ? 16 : 32; }

void unpack_c(const Op& op, Warp& warp, Mask /*lanes*/) {
  const auto product = std::bit_cast<Product>(op.immediate);
  const int width = accumulator_bits(product.c);
  for_each_element(op, warp, product.c, width, [&](int index, int lane, int part, double value) {
    accumulator(lane, index * 32 / width + part) = value;
  });
}

uint32_t bits_of_sum(double sum, const Product& product) {
  if (product.d == Type::half) return round_to(Type::half, sum, Rounding::nearest_even, false);
  if (product.d == Type::ieee) return std::bit_cast<uint32_t>(canonical(static_cast<float>(sum)));
  const auto whole = static_cast<int64_t>(sum);
  return static_cast<uint32_t>(product.saturates ? std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX) : whole);
}

void multiply_matrices(const Op& op, Warp& warp, Mask /*lanes*/) {
  const auto product = std::bit_cast<Product>(op.immediate);
  auto& [a, b, c] = operands;
  for (int row = 0; row < product.rows; ++row) {
    for (int k = 0; k < product.depth; ++k) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][k] * b[k][column];
    }
  }
  const int width = accumulator_bits(product.d);
  for (int index = 0; index < op.results; ++index) {
    for (int lane = 0; lane < warp_size; ++lane) {
      uint32_t bits = 0;
      for (int part = 0; part * width < 32; ++part)
        bits |= bits_of_sum(accumulator(lane, index * 32 / width + part), product) << (part * width);
      warp.row<uint32_t>(op.slot[index])[lane] = bits;
    }
  }
}

std::vector<Slot> tile_sources(Decoding& decoding, size_t operand, size_t count, Type type = ptx::b32) {
  std::vector<Slot> slots;
  for (const ptx::Operand& part : decoding.elements(operand, count))
    slots.push_back(decoding.source(part, type));
  return slots;
}

std::vector<Slot> tile_results(Decoding& decoding, size_t count) {
  std::vector<Slot> slots;
  for (const ptx::Operand& part : decoding.elements(0, count))
    slots.push_back(decoding.result(part, ptx::b32));
  return slots;
}

}  // namespace

void decode_matrix_move(Decoding& decoding) {
  converge(decoding);
  if (!decoding.take("m8n8") || decoding.take_type() != ptx::b16) unsupported("its shape is unknown");
  const bool transposes = decoding.take("trans");
  if (decoding.opcode() == "movmatrix") {
    const Handler transpose = [](const Op& op, Warp& warp, Mask) {
      *warp.row<Tile>(op.slot[0]) = transposed(*warp.row<Tile>(op.slot[1]));
    };
    decoding.emit(transpose, {decoding.result(0, ptx::b32)}, {decoding.source(1, ptx::b32)});
    return;
  }
  const std::string_view number = decoding.take_any({"x1", "x2", "x4"});
  if (number.empty()) unsupported("it names no number of matrices");
  const auto tiles = static_cast<size_t>(number[1] - '0');
  const bool loads = decoding.opcode() == "ldmatrix";
  const Address address = decoding.address(loads ? 1 : 0, decoding.take_space());
  if (loads) {
    decoding.emit(load_tiles, tile_results(decoding, tiles), std::array{address.base});
  } else {
    std::vector<Slot> sources = tile_sources(decoding, 1, tiles);
    sources.push_back(address.base);
    decoding.emit(tiles == 1 ? store_tiles<1> : tiles == 2 ? store_tiles<2> : store_tiles<4>, {}, sources);
  }
  Op& op = decoding.last_op();
  op.mode = transposes ? 1 : 0;
  op.loads = loads;
  // The lanes exchange the rows as in a shuffle, so all rows have been read when the instruction ends.
  op.order = loads ? shuffled : 0;
  set_address(op, address);
}

void decode_matrix_product(Decoding& decoding) {
  converge(decoding);
  const std::string_view shape = decoding.take_any({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m8n8k16"});
  if (shape.empty() || !decoding.take("row") || !decoding.take("col")) unsupported("its shape is unknown");
  const Type d = decoding.take_type();
  const Type a = decoding.take_type();
  const Type b = decoding.take_type();
  const Type c = decoding.take_type();
  if (a.bits != b.bits || a.bits > 32 || c.bits > 32 || d.bits > 32)
    unsupported("it is not known for this type");
  const Product product{static_cast<uint8_t>(shape.starts_with("m16") ? 16 : 8),
                        static_cast<uint8_t>(std::stoi(std::string(shape.substr(shape.find('k') + 1)))),
                        a.kind,
                        b.kind,
                        c.kind,
                        d.kind,
                        a.bits,
                        decoding.take("satfinite")};
  const auto registers = [](int elements, Type type) {
    const auto count = static_cast<size_t>(elements * type.bits / (32 * warp_size));
    if (count == 0 || count > 4) unsupported("it is not known for this type");
    return count;
  };
  const auto unpack_with = [&](Handler handler, size_t operand, int elements, Type type) {
    const std::vector<Slot> sources =
        tile_sources(decoding, operand, registers(elements, type), type == ptx::f32 ? type : ptx::b32);
    Op& op = decoding.emit(handler, {}, sources);
    op.mode = static_cast<uint8_t>(sources.size());
    op.immediate = std::bit_cast<int64_t>(product);
  };
  unpack_with(unpack_a, 1, product.rows * product.depth, a);
  unpack_with(unpack_b, 2, product.depth * 8, b);
  unpack_with(unpack_c, 3, product.rows * 8, c);
  decoding.emit(multiply_matrices, tile_results(decoding, registers(product.rows * 8, d)), {}).immediate =
      std::bit_cast<int64_t>(product);
}

}  // namespace warpsift::emulator
