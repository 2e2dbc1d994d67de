// Turns launchers into a warpsift plugin:
//
//   void mask(const warpsift::plugin::Call& call) { ... }
//   WARPSIFT_PLUGIN({"mask", "sampler.filter", R"({"arguments": ["top_k"]})", mask})
#pragma once

#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>
#include <warpsift/call.hpp>

namespace warpsift::plugin {

/// The op of an entry point: the name of one that is defined elsewhere, or a `define::Op` of the plugin's
/// own.
struct EntryOp {
  // NOLINTBEGIN(google-explicit-constructor): an entry point is written as a list of plain values.
  EntryOp(const char* name = "") : name(name) {}
  template <class Op, class = decltype(&Op::schema)>
  EntryOp(const Op& op) : name(op.name()), schema(op.schema()), reference(op) {}
  operator const char*() const { return name.c_str(); }
  // NOLINTEND(google-explicit-constructor)

  std::string name;
  std::string schema;
  std::function<void(const warpsift_call&)> reference;
};

/// One entry point of a plugin.
struct Entry {
  const char* name;      ///< Letters, digits, '_', '-' and '.'.
  EntryOp op;            ///< Such as "sampler.filter".
  std::string contract;  ///< A JSON object; what it leaves out keeps the op's default.
  /// Handles every verb except "workspace" and "reference". Each instance gets its own copy, so a functor may
  /// keep state.
  std::function<void(const Call&)> run;
  /// The bytes of scratch that a call needs, from its shapes alone. Asked if the contract has a "workspace".
  size_t (*workspace_bytes)(const Call&) = nullptr;
  /// A JSON object with the reason for each thing that the contract leaves untested.
  const char* left_out = "{}";
};

namespace detail {

inline std::string describe(const std::vector<Entry>& entries) {
  std::string list;
  std::map<std::string, std::string> schemas;
  for (const Entry& entry : entries) {
    if (entry.op.reference) schemas.emplace(entry.op.name, entry.op.schema);
    list += std::string(list.empty() ? "" : ",") + R"({"name":")" + entry.name + R"(","op":")" +
            entry.op.name + R"(","contract":)" + entry.contract + R"(,"left_out":)" + entry.left_out + "}";
  }
  std::string ops;
  for (const auto& [name, schema] : schemas)
    ops.append(ops.empty() ? "\"" : ",\"").append(name).append("\":").append(schema);
  return R"({"entries":[)" + list + (ops.empty() ? "]}" : R"(],"ops":{)" + ops + "}}");
}

/// Whether this entry provides the instance called `name`: the entry point itself, or its op's reference.
inline bool serves(const Entry& entry, std::string_view name) {
  return name == entry.name || (entry.op.reference && name == "reference:" + entry.op.name);
}

inline int32_t call(void* instance, const warpsift_call* raw) {
  const auto fail = [raw](int32_t status, const std::exception& error) {
    std::snprintf(raw->message, raw->message_size, "%s", error.what());
    return status;
  };
  try {
    Entry& entry = *static_cast<Entry*>(instance);
    const Call call(*raw);
    if (call.verb() == "reference") {
      entry.op.reference(*raw);
    } else if (call.verb() != "workspace") {
      entry.run(call);
    } else if (entry.workspace_bytes != nullptr) {
      *call["bytes"].data<int64_t>() = static_cast<int64_t>(entry.workspace_bytes(call));
    } else {
      throw Unavailable("the contract asks for a workspace, but the entry has no workspace_bytes");
    }
    return WARPSIFT_OK;
  } catch (const Declined& error) {
    return fail(WARPSIFT_DECLINED, error);
  } catch (const Unavailable& error) {
    return fail(WARPSIFT_UNAVAILABLE, error);
  } catch (const std::exception& error) {
    return fail(WARPSIFT_ERROR, error);
  }
}

template <std::vector<Entry> (*entries)()>
const warpsift_target* target() {
  static const std::string description = describe(entries());
  static const warpsift_target table{[] { return description.c_str(); },
                                     [](const char* name, char* message, size_t message_size) -> void* {
                                       for (const Entry& entry : entries()) {
                                         if (serves(entry, name)) return new Entry(entry);
                                       }
                                       std::snprintf(message, message_size, "no entry point is named %s",
                                                     name);
                                       return nullptr;
                                     },
                                     call, [](void* instance) { delete static_cast<Entry*>(instance); }};
  return &table;
}

}  // namespace detail
}  // namespace warpsift::plugin

/// Exports the given entries. Use it once in a plugin, outside any namespace.
#define WARPSIFT_PLUGIN(...)                                                               \
  static std::vector<warpsift::plugin::Entry> warpsift_entries() { return {__VA_ARGS__}; } \
  extern "C" const warpsift_target* warpsift_target_v1() {                                 \
    return warpsift::plugin::detail::target<warpsift_entries>();                           \
  }
