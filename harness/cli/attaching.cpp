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
  auto& options = command.options<ProbeOptions>();
  add_run_flags(command, options.run,
                "Also write the results to probe.json in this folder (default: no file is written)");
  add_size_flags(command, options.run.cases);
  add_cases_flag(command, options.run.cases,
                 "The number of small cases on which a candidate contract is tried (default 400)");
  command.toggle("--unexplained", options.unexplained,
                 "Take the declared contract as true, and only list and try what it leaves out without a "
                 "reason in left_out");
  command.runs([&] {
    options.saves = command.given("--out");
    if (options.saves) make_out_folder(options.run.report.out);
    return probe(command.invocation(), options);
  });
}

void declare_import(const AddSubcommand& add) {
  Subcommand& command = add("import", "Turn logits dumped from a real run into a case",
                            "  warpsift import logits.npy --set top_k=50\n"
                            "  warpsift import step.pt --tensor scores --corpus nightly");
  auto& request = command.options<ImportRequest>();
  auto& file = command.variable<std::string>();
  command.argument("FILE", file, "A .npy, .npz, .pt or .safetensors file");
  command.repeatable("--op", "OP", request.ops, "The op that the case is for (default sampler.filter)");
  command.text("--tensor", "NAME", request.tensor, "Which of the file's tensors to take (default logits)");
  command.choice("--dtype", request.dtype, {"float32", "float16", "bfloat16"},
                 "Round the values to this dtype; a float64 tensor needs it");
  command.repeatable("--set", "KEY=VALUE", request.settings,
                     "Set temperature, top_k, top_p or min_p in every row; may be repeated");
  add_out_flag(command, request.out, "Write the case to this folder's cases/ (default warpsift-out)");
  add_corpus_flag(command, request.corpus, "Write the case among this corpus's fuzzing seeds instead");
  command.runs([&] {
    request.file = file;
    import_case(request);
    return exit_clean;
  });
}

void declare_new(const AddSubcommand& add) {
  Subcommand& command =
      add("new", "Print a working target, or a whole op, to start from",
          "  warpsift new sampler.filter --lang python > mine.py\n  warpsift new op --lang cuda > mine.cu");
  auto& op = command.variable<std::string>();
  auto& language = command.variable<std::string>("python");
  command.argument(
      "OP", op,
      "The op that the target implements, or the word `op` for a template that defines an op of your own");
  command.choice("--lang", language, {"cuda", "python"}, "The language of the template (default python)");
  command.runs([&] {
    print_template(op, language);
    return exit_clean;
  });
}

void declare_list(const AddSubcommand& add) {
  Subcommand& command =
      add("list", "Show the ops and targets, an op's arguments, or a target's contracts",
          "  warpsift list\n  warpsift list --op kv.write\n  warpsift list --target builtin");
  auto& options = command.options<RunOptions>();
  add_target_flags(command, options);
  auto& json = command.variable<bool>();
  command.toggle("--json", json, "Print the arguments and contract keys of the built-in ops as JSON");
  command.runs([&] {
    if (json && command.typed("--target")) throw InputError("--json describes ops, so it takes no --target");
    if (json) {
      print_ops_as_json(options.target.selection.ops);
    } else if (command.typed("--target")) {
      print_target(command.invocation(), options);
    } else {
      print_ops(options.target.selection.ops);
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
