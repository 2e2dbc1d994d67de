// The subcommands that help to attach a kernel.
#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

void declare_probe(const AddSubcommand& add) {
  Subcommand& command = add(
      "probe", "Find the widest and strictest contract that a kernel keeps",
      "  warpsift probe --target mine.py:mask\n  warpsift probe --target mine.py --unexplained --cases 0");
  auto& request = command.variable<ProbeRequest>();
  add_run_flags(command, "A folder for probe.json (default: none is written)");
  add_size_flags(command);
  add_cases_flag(command, "Small cases for each candidate (default 400)");
  command.toggle("--unexplained", request.unexplained,
                 "Only list and try what is neither declared nor given a reason in left_out");
  command.runs([&] {
    request.saves = command.given("--out");
    if (request.saves) make_out_folder(command.settings());
    return probe(command.settings(), request);
  });
}

void declare_import(const AddSubcommand& add) {
  Subcommand& command = add("import", "Turn logits dumped from a real run into a case",
                            "  warpsift import logits.npy --set top_k=50\n"
                            "  warpsift import step.safetensors --tensor scores --corpus nightly");
  Settings& settings = command.settings();
  auto& request = command.variable<ImportRequest>();
  auto& file = command.variable<std::string>();
  command.argument("FILE", file, "A .npy or .safetensors file of float32, float16 or bfloat16");
  command.repeatable("--op", "OP", settings.ops, "The case's op (default sampler.filter)");
  command.text("--tensor", "NAME", request.tensor, "Which tensor of a .safetensors file (default logits)");
  command.repeatable("--set", "KEY=VALUE", request.settings,
                     "Set temperature, top_k, top_p or min_p in every row; repeatable");
  command.text("--out", "DIR", settings.out, "The case goes in this folder's cases/ (default warpsift-out)");
  add_corpus_flag(command, "Put it among this corpus's fuzzing seeds instead");
  command.runs([&] {
    request.file = file;
    import_case(settings, request);
    return exit_clean;
  });
}

void declare_new(const AddSubcommand& add) {
  Subcommand& command =
      add("new", "Print a working target, or a whole op, to start from",
          "  warpsift new sampler.filter --lang python > mine.py\n  warpsift new op --lang cuda > mine.cu");
  auto& op = command.variable<std::string>();
  auto& language = command.variable<std::string>("python");
  command.argument("OP", op, "The op that it implements, or `op` to define one of your own");
  command.choice("--lang", language, {"cuda", "python"}, "Its language (default python)");
  command.runs([&] {
    print_template(op, language);
    return exit_clean;
  });
}

void declare_list(const AddSubcommand& add) {
  Subcommand& command =
      add("list", "Show the ops and targets, an op's arguments, or a target's contracts",
          "  warpsift list\n  warpsift list --op kv.write\n  warpsift list --target builtin");
  add_target_flags(command);
  auto& json = command.variable<bool>();
  command.toggle("--json", json, "Print the arguments and contract keys of the built-in ops as JSON");
  command.runs([&] {
    if (json && command.typed("--target")) throw InputError("--json describes ops, so it takes no --target");
    if (json) {
      print_ops_as_json(command.settings().ops);
    } else {
      list(command.settings(), command.typed("--target"));
    }
    return exit_clean;
  });
}

}  // namespace

void declare_attaching(const AddSubcommand& add) {
  declare_probe(add);
  declare_import(add);
  declare_new(add);
  declare_list(add);
}

}  // namespace warpsift
