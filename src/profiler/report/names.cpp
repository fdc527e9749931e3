#include "profiler/report/names.hpp"

#include <fmt/format.h>

#include <cctype>

#include "base/strings.hpp"

namespace gpuwhy {
namespace {

bool is_identifier(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

// The most telling name among template arguments, such as CUDAFunctor_add or tanh_kernel_cuda.
std::string_view functor_in(std::string_view arguments) {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const auto* end = std::find_if_not(arguments.begin() + at, arguments.end(), is_identifier);
    const std::string_view word(arguments.begin() + at, end);
    const bool telling =
        contains_any(word, {"Functor", "_functor", "_kernel", "KernelImpl", "Ops", "launch_"});
    if (telling && !contains_any(word, {"BinaryFunctor", "UnaryFunctor", "gpu_kernel"}))
      return word;
    at += word.size();
  }
  return {};
}

struct Signature {
  std::string_view name;       // with its namespaces
  std::string_view arguments;  // of the template, and whatever follows them
};

// The length of a name with brackets of its own that starts at `at`, or 0.
std::size_t bracketed_name_at(std::string_view text, std::size_t at) {
  constexpr std::string_view kOperator = "operator";
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("{lambda(")) return std::min(rest.find('}'), rest.size() - 1) + 1;
  if (!rest.starts_with(kOperator) || (at > 0 && is_identifier(text[at - 1]))) return 0;
  if (rest.starts_with("operator()")) return kOperator.size() + 2;
  return std::min(rest.find_first_not_of("<>=-", kOperator.size()), rest.size());
}

// The name is the last word before the parameters that is outside any template's brackets.
Signature signature_of(std::string_view text) {
  std::size_t start = 0;
  std::size_t end = std::string_view::npos;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (const std::size_t length = bracketed_name_at(text, at); length > 0) {
      at += length - 1;
      continue;
    }
    if (depth == 0 && contains("(@,>", text.substr(at, 1))) {
      end = std::min(end, at);
      break;
    }
    if (text[at] == '<' && depth++ == 0) end = std::min(end, at);
    if (text[at] == '>') --depth;
    if (text[at] == ' ' && depth == 0) {
      start = at + 1;
      end = std::string_view::npos;
    }
  }
  end = std::min(end, text.size());
  const bool is_template = end < text.size() && text[end] == '<';
  return {text.substr(start, end - start), is_template ? text.substr(end + 1) : ""};
}

// CUTLASS runs every kernel through a function that names it only in its first argument.
bool only_wraps(std::string_view name) {
  const std::string_view last = name.substr(name.rfind(':') + 1);
  return (name.starts_with("cutlass") &&
          equals_any(last, {"Kernel", "Kernel2", "device_kernel"})) ||
         last.starts_with("enable_sm");
}

// The demangler gives up on very long symbols. Their names are still there, each after its length.
std::string_view name_in_mangled(std::string_view symbol) {
  std::string_view name;
  for (std::size_t at = 0; (at = symbol.find_first_of("123456789", at)) < symbol.size();) {
    const std::size_t start = std::min(symbol.find_first_not_of("0123456789", at), symbol.size());
    const std::size_t size = parse_number<std::uint16_t>(symbol.substr(at, start - at)).value_or(0);
    name = symbol.substr(start, size);
    at = start + name.size();
    const bool wraps = equals_any(name, {"Kernel", "Kernel2", "device_kernel"});
    if (!wraps && at < symbol.size() && contains("IE", symbol.substr(at, 1))) break;
  }
  return name.empty() ? symbol : name;
}

}  // namespace

std::string short_name(std::string_view function) {
  constexpr int kMostWrappers = 4;
  if (function.starts_with("_Z")) return std::string(name_in_mangled(function));
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string text;
  for (std::size_t at = 0; (at = function.find(kAnonymous)) != std::string_view::npos;) {
    text += function.substr(0, at);
    function.remove_prefix(at + kAnonymous.size());
  }
  text += function;
  const std::size_t opening = text.find_first_of("<(@");
  const bool is_cpp = opening != 0 && opening != std::string::npos && text[opening - 1] != ' ' &&
                      (text.ends_with(')') || text.ends_with(") const") || text[opening] == '@');
  if (!is_cpp) return text;
  Signature own = signature_of(text);
  const bool is_wrapped = only_wraps(own.name);
  for (int i = 0; i < kMostWrappers && only_wraps(own.name) && !own.arguments.empty(); ++i)
    own = signature_of(own.arguments.substr(0, own.arguments.find(" >")));
  std::string_view name = own.name.empty() ? text : own.name;
  if (name.starts_with("at::native::")) name.remove_prefix(std::string_view("at::native::").size());
  // cuBLAS has many a function called "kernel", each in a namespace that says what it does.
  if (name.ends_with("::kernel")) {
    name = name.substr(0, name.rfind("::"));
    return std::string(name.substr(name.rfind(':') + 1));
  }
  const std::string_view functor = is_wrapped ? "" : functor_in(own.arguments);
  return functor.empty() ? std::string(name) : fmt::format("{}<{}>", name, functor);
}

std::string describe(const Place& place) {
  if (place.file.empty()) return place.function;
  const std::string function = short_name(place.function);
  if (place.line > 0)
    return fmt::format("{}:{} in {}", base_name(place.file), place.line, function);
  return fmt::format("{} in {}", function.empty() ? "code" : function, base_name(place.file));
}

std::string_view name_of(const Device& device) {
  return device.name.empty() ? std::string_view("unnamed GPU") : device.name;
}

std::string rank_prefix(std::optional<std::int64_t> rank) {
  return rank ? fmt::format("Rank {}: ", *rank) : "";
}

std::string_view id_of(Limit limit) {
  constexpr std::array kIds{"unknown", "compute", "bandwidth", "too_small", "communication"};
  return kIds.at(static_cast<std::size_t>(limit));
}

std::string_view label_of(Limit limit) {
  constexpr std::array kLabels{"", "compute-bound", "memory-bound", "too small", "network"};
  return kLabels.at(static_cast<std::size_t>(limit));
}

std::string_view id_of(TensorKind kind) {
  constexpr std::array kIds{"",     "parameters", "gradients", "optimiser_state", "activations",
                            "other"};
  return kIds.at(static_cast<std::size_t>(kind));
}

std::string_view id_of(OutOfMemory::Reason reason) {
  constexpr std::array kIds{"shortage", "fragmentation", "too_large", "others"};
  return kIds.at(static_cast<std::size_t>(reason));
}

std::string describe(const MemoryHolder& holder) {
  constexpr std::array kLabels{"", "parameters", "gradients", "optimiser state", "activations", ""};
  const std::string_view kind = kLabels.at(static_cast<std::size_t>(holder.kind));
  if (holder.place)
    return fmt::format("{}{}{}", kind, kind.empty() ? "" : " at ", describe(*holder.place));
  return kind.empty() ? "line unknown" : std::string(kind);
}

std::string remark_on_cost(const Report& report) {
  const bool can_be_measured = report.run && report.window.steps && !report.untraced_step &&
                               !report.run->asked_steps && !report.run->attached;
  return fmt::format(
      "The verdict allows for it.{}",
      can_be_measured ? " That is an estimate, and profile --steps 200 measures it." : "");
}

}  // namespace gpuwhy
