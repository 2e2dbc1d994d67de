// What the generated table of entry points and the launchers share.
#pragma once

#include <cstddef>
#include <warpsift/call.hpp>

using warpsift::plugin::Call;

/// The keywords of FlashInfer's Python functions that choose a kernel. Samplers always get `deterministic`.
struct Options {
  bool deterministic = false;
  bool is_deterministic = false;
  bool sorted = false;
  int tie_break = 0;
  bool dsa_graph_safe = false;
  bool enable_pdl = true;
  bool launch_with_pdl = true;
  // Whether to pass the arguments of these names. The adapter makes up their values.
  bool row_to_batch = false;
  bool page_table_row_starts = false;
  bool page_size = false;
  bool out_raw_indices = false;
};
