#include "harness/shared/messages.hpp"

#include <boost/algorithm/hex.hpp>

#include "harness/run/cases.hpp"

namespace warpsift {

void Seed::fields(Field& field) {
  field.required("entry", entry);
  field.required("choices", choices);
  field.optional("reached", reached);
}

void Reached::Situation::fields(Field& field) {
  field.required("entry", entry);
  field.required("name", noted.name);
  field.required("bucket", noted.bucket);
  field.optional("counted", noted.counted);
}

void Reached::fields(Field& field) {
  field.optional("situations", situations);
  field.optional("lines", lines);
  field.optional("lines_run", lines_run);
  field.optional("obstacle", obstacle);
}

void Request::fields(Field& field) {
  field.required("kind", kind);
  field.optional("plan", plan);
  field.optional("entry", entry);
  if (kind == RequestKind::run || kind == RequestKind::show) {
    field.member("case", [&](Field& member) { bind_case(member, value ? *value : value.emplace()); });
  }
  field.optional("timeout_scale", timeout_scale, 1);
  field.optional("first", first);
  field.optional("count", count);
  field.optional("fuzzer_seed", fuzzer_seed);
  field.optional("feedback", feedback);
  field.optional("seeds", seeds);
  field.optional("record", record);
  field.optional("size_class", size_class);
  field.optional("restarted", restarted);
  field.optional("edges", edges);
  field.optional("choices", choices);
  field.optional("longest_case", longest_case);
}

void Reply::fields(Field& field) {
  field.required("kind", kind);
  field.optional("device", device);
  field.optional("description", description);
  field.optional("about", about);
  field.optional("index", index);
  field.optional("verdict", verdict);
  field.optional("worker_lost", worker_lost);
  field.optional("entry_unusable", entry_unusable);
  field.optional("seed", seed);
  field.optional("reached", reached);
  field.optional("signature", signature);
  field.optional("watching", watching);
  field.optional("caught_up", caught_up);
  field.optional("thresholds", thresholds);
  field.optional("text", text);
}

std::string hex_of(const std::vector<uint8_t>& bytes) {
  std::string hex;
  boost::algorithm::hex_lower(bytes, std::back_inserter(hex));
  return hex;
}

std::vector<uint8_t> bytes_of(const std::string& hex) {
  std::vector<uint8_t> bytes;
  try {
    boost::algorithm::unhex(hex, std::back_inserter(bytes));
  } catch (const boost::algorithm::hex_decode_error&) {
    bytes.clear();
  }
  return bytes;
}

}  // namespace warpsift
