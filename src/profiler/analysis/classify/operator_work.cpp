#include "profiler/analysis/classify/operator_work.hpp"

#include <array>
#include <cmath>

#include "base/strings.hpp"

namespace gpuwhy {
namespace {

class Inputs {
 public:
  explicit Inputs(std::string_view text) : all_(parse_inputs(text)) {}

  const std::vector<Argument>& all() const { return all_; }
  const Argument& operator[](int place) const {
    static const Argument kMissing;
    return place >= 0 && place < std::ssize(all_) ? all_[place] : kMissing;
  }

  // A negative axis counts from the end. 0 if there is none.
  double size(int place, int axis) const {
    const auto& sizes = (*this)[place].values;
    const std::ptrdiff_t at = axis < 0 ? std::ssize(sizes) + axis : axis;
    return (*this)[place].is_tensor() && at >= 0 && at < std::ssize(sizes)
               ? static_cast<double>(sizes[at])
               : 0;
  }

  // A list of one stands for all axes.
  std::optional<double> number(int place, std::size_t axis = 0) const {
    const Argument& list = (*this)[place];
    if (list.kind != Argument::Kind::numbers || list.values.empty()) return std::nullopt;
    return static_cast<double>(list.values[std::min(axis, list.values.size() - 1)]);
  }

  double bytes(int place) const { return (*this)[place].elements() * (*this)[place].type->bytes; }
  double bytes() const {
    double sum = 0;
    for (int place = 0; place < std::ssize(all_); ++place) sum += bytes(place);
    return sum;
  }

 private:
  std::vector<Argument> all_;
};

OperatorWork dense(double flops, double elements, const Argument& main) {
  return {flops, flops, flops > 0 ? elements * main.type->bytes : 0, main.type};
}

// The two factors are at `left` and the place after it.
OperatorWork matmul(const Inputs& in, int left) {
  const double depth = in.size(left, -1);
  const double columns = in[left + 1].values.size() > 1 ? in.size(left + 1, -1) : 1;
  const double outputs = depth > 0 ? in[left].elements() / depth * columns : 0;
  OperatorWork work =
      dense(2 * outputs * depth, in[left].elements() + in[left + 1].elements() + outputs, in[left]);
  work.is_batched_matmul = in[left].values.size() == 3;
  return work;
}

// Each element of `outputs` takes one of the weight's filters.
double convolution_flops(double outputs, const Inputs& in, int weight) {
  return in.size(weight, 0) > 0 ? 2 * outputs * in[weight].elements() / in.size(weight, 0) : 0;
}

OperatorWork convolution(const Inputs& in, int stride, int padding, int dilation) {
  double outputs = in.size(0, 0) * in.size(1, 0);
  for (std::size_t axis = 0; axis + 2 < in[0].values.size(); ++axis) {
    const auto step = in.number(stride, axis);
    const auto border = in.number(padding, axis);
    const auto spread = in.number(dilation, axis);
    if (!step || !border || !spread || *step < 1) return {.type = in[0].type};
    const int own = static_cast<int>(axis) + 2;
    const double reach = *spread * (in.size(1, own) - 1) + 1;
    outputs *=
        std::clamp(std::floor((in.size(0, own) + 2 * *border - reach) / *step) + 1, 0.0, 1e9);
    outputs = std::min(outputs, 1e18);
  }
  return dense(convolution_flops(outputs, in, 1), in[0].elements() + in[1].elements() + outputs,
               in[0]);
}

OperatorWork transposed_convolution(const Inputs& in) {
  return dense(convolution_flops(in[0].elements(), in, 1), 2 * in[0].elements() + in[1].elements(),
               in[0]);
}

// The gradient, the input and the weight come first. Each gradient that is asked for costs as much
// as the forward pass.
OperatorWork convolution_backward(const Inputs& in) {
  constexpr int kTransposed = 7, kWanted = 10;
  const double passes = in.number(kWanted, 0).value_or(1) + in.number(kWanted, 1).value_or(1);
  const double outputs = in[in.number(kTransposed).value_or(0) != 0 ? 1 : 0].elements();
  return dense(passes * convolution_flops(outputs, in, 2),
               passes * (in[0].elements() + in[1].elements() + in[2].elements()), in[0]);
}

struct AttentionForm {
  std::string_view name;
  int query;  // the keys and values follow it
  int sequence_axis;
  int causal;
};

constexpr auto kAttentionForms = std::to_array<AttentionForm>({
    {"_flash_attention_forward", 0, 1, 8},
    {"_flash_attention_backward", 1, 1, 11},
    {"_efficient_attention_forward", 0, 1, 9},
    {"_efficient_attention_backward", 1, 1, 14},
    {"_cudnn_attention_forward", 0, 2, 10},
    {"_cudnn_attention_backward", 1, 2, 14},
    {"_scaled_dot_product_cudnn_attention", 0, 2, 6},
    {"_scaled_dot_product_cudnn_attention_backward", 1, 2, 14},
});

// The backward pass has four products to the forward's two, and works the scores out again.
OperatorWork attention(const Inputs& in, const AttentionForm& form) {
  const int query = form.query;
  if (in[query].values.size() != 4) return {.type = in[query].type};
  const bool is_backward = query > 0;
  const double keys = in.size(query + 1, form.sequence_axis);
  const double forward = 4 * in[query].elements() * keys;
  const bool is_masked =
      in.number(form.causal).value_or(0) != 0 && in.size(query, form.sequence_axis) == keys;
  const double traffic = 2 * in.bytes(query) + in.bytes(query + 1) + in.bytes(query + 2);
  return {forward * (is_backward ? 2.5 : 1) * (is_masked ? 0.5 : 1),
          forward * (is_backward ? 2 : 1), traffic * (is_backward ? 2 : 1), in[query].type};
}

// Each token meets each weight once.
OperatorWork recurrent(const Inputs& in, double passes) {
  const double tokens = in.size(0, -1) > 0 ? in[0].elements() / in.size(0, -1) : 0;
  return dense(passes * 2 * tokens * in[1].elements(),
               passes * (in[0].elements() + in[1].elements()), in[0]);
}

std::optional<OperatorWork> gemm_work(std::string_view name, const Inputs& in) {
  if (equals_any(name, {"mm", "bmm", "mv", "_scaled_mm", "_int_mm"})) return matmul(in, 0);
  if (equals_any(
          name, {"addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "_addmm_activation"}))
    return matmul(in, 1);
  if (name == "cudnn_convolution") return convolution(in, 3, 2, 4);
  if (equals_any(name, {"_conv_depthwise2d", "conv_depthwise3d"})) return convolution(in, 4, 5, 6);
  if (equals_any(name, {"convolution", "_convolution"}))
    return in.number(6).value_or(0) != 0 ? transposed_convolution(in) : convolution(in, 3, 4, 5);
  if (name == "cudnn_convolution_transpose") return transposed_convolution(in);
  if (name == "convolution_backward") return convolution_backward(in);
  if (name == "_cudnn_rnn") return recurrent(in, 1);
  if (name == "_cudnn_rnn_backward") return recurrent(in, 2);
  const auto* form = std::ranges::find(kAttentionForms, name, &AttentionForm::name);
  return form != kAttentionForms.end() ? std::optional(attention(in, *form)) : std::nullopt;
}

bool output_is_like_largest_input(std::string_view name) {
  static const std::vector<std::string_view> kNames = split(
      "abs add addcdiv addcmul atan atan2 bitwise_and bitwise_not bitwise_or bitwise_xor ceil "
      "clamp clamp_max clamp_min cos cumsum div elu erf exp exp2 expm1 flip floor fmod gelu "
      "hardsigmoid hardswish hardtanh leaky_relu lerp log log10 log1p log2 masked_fill maximum "
      "minimum mish mse_loss mul nan_to_num native_dropout neg pow reciprocal relu remainder roll "
      "round rsqrt sgn sigmoid sign silu sin softplus sqrt sub tan tanh threshold trunc where "
      "_softmax _log_softmax _safe_softmax native_batch_norm cudnn_batch_norm native_layer_norm "
      "native_group_norm _fused_rms_norm",
      ' ');
  for (const std::string_view suffix : {"_backward_data", "_backward", "_"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return std::ranges::find(kNames, name) != kNames.end();
}

// 0 for an operator that may touch only a part of an input, as an index does.
double bytes_moved(std::string_view name, const Inputs& in, const Argument& largest) {
  const double output = largest.elements() * largest.type->bytes;
  if (equals_any(name,
                 {"fill_", "zero_", "normal_", "uniform_", "bernoulli_", "copy_", "sum", "mean",
                  "amax", "argmax", "max", "min", "var", "linalg_vector_norm", "_foreach_norm"}))
    return in.bytes();
  // These write back all that they read, but for the gradients.
  if (name.starts_with("_fused_") && !contains(name, "norm")) return 2 * in.bytes() - in.bytes(1);
  if (name == "cat" || name.starts_with("_foreach_") || output_is_like_largest_input(name))
    return in.bytes() + output;
  return 0;
}

}  // namespace

OperatorWork work_of_operator(std::string_view name, std::string_view inputs) {
  constexpr std::string_view kNamespace = "aten::";
  const Inputs in(inputs);
  if (in.all().empty()) return {};
  if (const Argument& last = in.all().back(); last.kind == Argument::Kind::work) {
    const auto flops = static_cast<double>(last.values[0]);
    return {flops, flops, static_cast<double>(last.values[1]), last.type};
  }
  const Argument& largest = *std::ranges::max_element(in.all(), {}, &Argument::elements);
  if (!name.starts_with(kNamespace)) return {.type = largest.type};
  name.remove_prefix(kNamespace.size());
  if (const auto work = gemm_work(name, in)) return *work;
  return {.bytes = largest.type->bytes > 0 ? bytes_moved(name, in, largest) : 0,
          .type = largest.type};
}

}  // namespace gpuwhy
