#include "harness/supervisor/storage/records.hpp"

#include <algorithm>

#include "harness/run/cases.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {

namespace fs = std::filesystem;

namespace {

Contract read_contract(const Record& record, const OpSpec& op) {
  Contract contract = default_contract(op);
  Field::read(*record.contract, "the contract of finding " + record.finding.id,
              [&](Field& field) { bind_contract(field, op, contract); });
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
  Json declared = contract ? *contract : Json();
  field.optional("contract", declared);
  if (declared.empty()) return;
  contract = std::make_shared<const Json>(declared);
  if (const std::shared_ptr<const Op> op = find_op(finding.op)) read_contract(*this, op->spec);
}

std::optional<Contract> Record::contract_for(const OpSpec& op) const {
  try {
    return contract ? std::optional(read_contract(*this, op)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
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
  record.contract = entry->contract;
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
