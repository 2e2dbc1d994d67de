#include "harness/supervisor/records.hpp"

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/offers.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {

namespace fs = std::filesystem;

namespace {

std::optional<Contract> contract_from(const Json& json, const Finding& finding) {
  const Op* const op = find_op(finding.op);
  if (json.empty() || op == nullptr) return std::nullopt;
  Contract contract = default_contract(op->spec);
  Field::read(json, "the contract of finding " + finding.id,
              [&](Field& field) { bind_contract(field, op->spec, contract); });
  return contract;
}

}  // namespace

void Record::fields(Field& field) {
  int64_t format = 1;
  field.required("format", format);
  field.check(format == 1, "format", "is not one that this warpsift reads");
  field.required("finding", finding);
  field.required("target", target);
  field.optional("overrides", overrides);
  field.required("seed", seed);
  field.required("devices", devices);
  field.optional("architecture", architecture);
  field.optional("run", run);
  field.optional("outcomes", outcomes);
  Json declared = contract ? contract_json(find_op(finding.op)->spec, *contract) : Json();
  field.optional("contract", declared);
  if (field.reading()) contract = contract_from(declared, finding);
}

Record record_of(const Report& report, const Finding& finding, const fs::path& folder) {
  Record record{finding, report.target, report.overrides, report.seed, {report.device.kind}};
  if (report.device.kind == "cuda") record.architecture = report.device.architecture;
  record.value = load_case(folder / finding.case_file);
  record.finding.case_file = finding.id + ".json";
  record.finding.failure.detail.reset();
  record.finding.rise.clear();
  const auto entry = std::ranges::find(report.entries, finding.entry, &EntryReport::name);
  if (entry == report.entries.end()) return record;
  record.outcomes = entry->outcomes;
  if (entry->contract) record.contract = contract_from(*entry->contract, finding);
  return record;
}

std::vector<Record> load_records(const fs::path& folder, std::vector<std::string>& bad_files) {
  std::vector<Record> records;
  for (const fs::path& file : files_in(folder, ".record")) {
    try {
      auto record = parse_as<Record>(read_json(file), file.string());
      const fs::path case_file = fs::path(file).replace_extension(".json");
      if (exists(case_file)) record.value = load_case(case_file);
      records.push_back(std::move(record));
    } catch (const InputError& error) {
      bad_files.emplace_back(error.what());
    }
  }
  return records;
}

fs::path save_record(const fs::path& folder, const Record& record) {
  if (record.value) write_file(folder / (record.finding.id + ".json"), case_text(*record.value));
  fs::path file = folder / (record.finding.id + ".record");
  write_file(file, readable_text(json_of(record)));
  return file;
}

}  // namespace warpsift
