#include "cli/resnet_flags.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace gpuwhy {
namespace {

CLI::Option* add_switch(CLI::App& command, const char* name, bool& value, const char* help) {
  return command.add_flag(fmt::format("--{0},!--no{0}", name), value, help);
}

// CLI11 would read 010 as octal, and nothing as 0.
template <class Number, class Target>
void add_number(CLI::App& command, const char* name, Target& target, const char* help) {
  command
      .add_option_function<std::string>(
          name,
          [name, &target](const std::string& typed) {
            const auto number = parse_number<Number>(typed);
            if (!number) {
              throw UserError(fmt::format("{} takes a {}number, not '{}'.", name,
                                          std::is_integral_v<Number> ? "whole " : "", typed));
            }
            target = *number;
          },
          help)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

void add_settings(CLI::App& command, resnet::Settings& to) {
  command.add_option("--model", to.model, "resnet50 or resnet50_v1.5")->type_name("NAME");
  add_number<int>(command, "--num_gpus", to.num_gpus, "Train on this many GPUs; 1 by default");
  add_number<int>(command, "--batch_size", to.batch_size, "Images on each GPU; 64 by default");
  add_switch(command, "use_fp16", to.use_fp16, "Compute in fp16, with fp32 weights");
  add_switch(command, "forward_only", to.forward_only, "Inference, with no backward pass");
  command.add_option("--optimizer", to.optimizer, "sgd or momentum")->type_name("NAME");
  add_number<std::int64_t>(command, "--num_batches", to.num_batches, "Timed steps; 100 by default");
  add_number<double>(command, "--num_epochs", to.num_epochs, "The same, in ImageNet's epochs");
  add_number<std::int64_t>(command, "--num_warmup_batches", to.num_warmup_batches,
                           "Untimed steps; 10 by default");
  add_number<std::int64_t>(command, "--display_every", to.display_every,
                           "Steps between rows; 10 by default");
  add_number<double>(command, "--init_learning_rate", to.init_learning_rate,
                     "A constant rate, in place of the schedule");
  add_number<double>(command, "--momentum", to.momentum, "0.9 by default");
  add_number<double>(command, "--weight_decay", to.weight_decay, "0.00004 by default");
  add_number<double>(command, "--fp16_loss_scale", to.fp16_loss_scale, "128 by default");
  add_number<std::int64_t>(command, "--tf_random_seed", to.tf_random_seed, "1234 by default");
}

// With these values they change neither what is computed nor what is timed.
void add_without_effect(CLI::App& command, std::vector<std::string>& given) {
  const auto add = [&](const char* name, const std::vector<std::string>& allowed) {
    const auto take = [name, allowed, &given](const std::string& typed) {
      if (!allowed.empty() && std::ranges::count(allowed, lower_case(typed)) == 0) {
        throw UserError(fmt::format("{}={} is not supported. Use {}, or leave it out.", name, typed,
                                    fmt::join(allowed, " or ")));
      }
      given.emplace_back(name);
    };
    command.add_option_function<std::string>(name, take)->group("");
  };
  add("--data_format", {"nchw", "nhwc"});
  add("--data_name", {"imagenet"});
  add("--device", {"gpu"});
  add("--variable_update", {"parameter_server", "replicated"});
  add("--local_parameter_device", {"cpu", "gpu"});
  add("--all_reduce_spec", {});
  add("--gpu_thread_mode", {});
  for (const char* name : {"distortions", "xla", "xla_compile", "allow_growth"}) {
    const auto take = [name, &given](std::int64_t count) {
      if (count > 0) given.push_back(fmt::format("--{}", name));
    };
    command.add_flag_function(fmt::format("--{0},!--no{0}", name), take)->group("");
  }
}

void refuse_unknown(const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  throw UserError(fmt::format(
      "bench resnet50 cannot honour {}{}. Leave it out; gpuwhy bench resnet50 --help lists the "
      "flags that it takes.",
      name, name == "--data_dir" ? ", since it trains on synthetic images" : ""));
}

}  // namespace

CLI::App* add_resnet(CLI::App& bench, std::optional<ResnetFlags>& chosen) {
  auto* command = bench.add_subcommand("resnet50", "Train ResNet-50, as tf_cnn_benchmarks did");
  command->allow_extras()->option_defaults()->take_last();
  const auto flags = std::make_shared<ResnetFlags>();
  add_settings(*command, flags->settings);
  add_without_effect(*command, flags->without_effect);
  command->callback([command, flags, &chosen] {
    if (const auto unknown = command->remaining(); !unknown.empty())
      refuse_unknown(unknown.front());
    chosen = *flags;
  });
  command->footer("Example: gpuwhy bench resnet50 --batch_size=256 --use_fp16");
  return command;
}

}  // namespace gpuwhy
