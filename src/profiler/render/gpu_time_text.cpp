#include "profiler/render/gpu_time_text.hpp"

#include <fmt/format.h>

#include <map>
#include "base/strings.hpp"
#include "base/text.hpp"
#include "profiler/report/names.hpp"
#include "profiler/trace/shapes.hpp"

namespace gpuwhy {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

constexpr std::size_t kRowsAtLength = 30;
constexpr double kShownShareOfGpu = 0.02;

std::string rate_of(const ScopeRow& row) {
  if (row.tflops() && row.limit != Limit::bandwidth) return three_figures(*row.tflops(), "TFLOP/s");
  return row.gb_per_s() ? fmt::format("{:.0f} GB/s", *row.gb_per_s()) : "";
}

// The innermost modules say most.
std::string end_of_path(const std::string& module) {
  constexpr std::size_t kLongest = 72;
  const std::size_t cut =
      module.size() > kLongest ? module.find('/', module.size() - kLongest) : std::string::npos;
  return cut != std::string::npos ? "…" + module.substr(cut) : module;
}

class GpuTimeText {
 public:
  GpuTimeText(const Report& report, std::string_view title_end, Page& page)
      : report_(report), totals_(totals_of(report.scopes)), title_end_(title_end), page_(page) {}

  void in_brief() {
    const bool matters = 2 * report_.breakdown[Cause::gpu] > report_.breakdown.total();
    if (!matters || totals_.attributed < 0.5) return kernels(5);
    if (totals_.with_line >= 0.5) places(Grouping::line, 4, kShownShareOfGpu);
    operators(5, kShownShareOfGpu);
    overview();
  }

  void at_length(Table table) {
    if (table == Table::kernel) return kernels(kRowsAtLength);
    const Grouping by = table == Table::line     ? Grouping::line
                        : table == Table::module ? Grouping::module
                                                 : Grouping::operation;
    if (grouped(report_.scopes, by).empty()) return say_why_empty(by);
    table == Table::operation ? operators(kRowsAtLength, 0) : places(by, kRowsAtLength, 0);
    overview();
  }

 private:
  std::string each(double time) const { return format_duration(time * report_.per_step()); }
  std::string percent(double time) const { return format_percent(share(time, totals_.time)); }

  template <class CellsOf>
  void table(Grouping by, std::size_t most, double least, std::string_view alignment,
             CellsOf cells_of) {
    TextRows rows;
    for (const ScopeRow& row : grouped(report_.scopes, by)) {
      if (rows.size() == most || row.time < least * totals_.time) break;
      rows.push_back(cells_of(row));
      rows.back().insert(rows.back().begin(), {percent(row.time), each(row.time)});
    }
    if (rows.empty()) return;
    page_.heading(fmt::format("GPU time by {}{}", id_of(by), title_end_));
    page_.table(rows, alignment);
  }

  void places(Grouping by, std::size_t most, double least) {
    table(by, most, least, ">>", [&](const ScopeRow& row) {
      return std::vector{by == Grouping::line ? describe(*row.place) : end_of_path(row.module)};
    });
  }

  void operators(std::size_t most, double least) {
    table(Grouping::operation, most, least, ">>><>", [&](const ScopeRow& row) {
      return std::vector{times_each_step(report_, row.calls), std::string(label_of(row.limit)),
                         rate_of(row),
                         std::string(trim(fmt::format("{} {}{}{}", row.name, row.dtype,
                                                      row.dtype.empty() ? "" : " ",
                                                      describe_shapes(row.inputs))))};
    });
  }

  void overview() {
    std::vector<std::string> passes;
    for (const ScopeRow& row : grouped(report_.scopes, Grouping::pass))
      passes.push_back(fmt::format("{} {}", id_of(row.pass), percent(row.time)));
    std::string text =
        passes.size() > 1 ? fmt::format("By pass: {}. ", fmt::join(passes, ", ")) : "";
    if (const auto mfu = report_.mfu(totals_)) {
      text += fmt::format("MFU is {}, of {} in {}. ", format_percent(*mfu),
                          three_figures(totals_.peak_tflops, "TFLOP/s"), totals_.dtype);
    }
    if (totals_.attributed < 0.95)
      text +=
          fmt::format("{} of the GPU's time has no scope.", format_percent(1 - totals_.attributed));
    if (!text.empty()) page_.paragraph(trim(text), Page::Tone::faint, "  ");
  }

  void say_why_empty(Grouping by) {
    page_.heading(fmt::format("GPU time by {}", id_of(by)));
    page_.paragraph(
        report_.is_coarse()       ? "No kernel was traced."
        : report_.kernels.empty() ? "No kernel ran in this time."
        : totals_.attributed > 0 && report_.run
            ? fmt::format("This program's launches have no {}. Try --by operator.", id_of(by))
            : fmt::format(
                  "This file does not give the {} of a launch. Record with gpuwhy profile, or give "
                  "torch.profiler with_stack=True and record_shapes=True.",
                  id_of(by)),
        Page::Tone::plain, "  ");
  }

  void kernels(std::size_t most) {
    TextRows rows;
    for (const KernelRow& kernel : report_.kernels) {
      if (rows.size() == most) break;
      rows.push_back({each(kernel.time),
                      times_each_step(report_, static_cast<double>(kernel.count)),
                      std::string(label_of(kernel.limit)), short_name(kernel.name)});
    }
    if (rows.empty()) return;
    page_.heading(fmt::format("Top kernels{}", title_end_));
    page_.table(rows, ">><");
  }

  const Report& report_;
  const GpuTimeTotals totals_;
  std::string_view title_end_;
  Page& page_;
};

void add_holders(const std::vector<MemoryHolder>& holders, std::size_t most,
                 const std::string& title, Page& page) {
  TextRows rows;
  for (const MemoryHolder& holder : holders) {
    if (rows.size() == most) break;
    rows.push_back(
        {format_bytes(holder.bytes),
         holder.count > 0
             ? count_of(holder.count, holder.kind == TensorKind::none ? "allocation" : "tensor")
             : "",
         rank_prefix(holder.rank) + describe(holder)});
  }
  if (rows.empty()) return;
  page.heading(title);
  page.table(rows, "><");
}

std::string describe_kinds(const std::vector<MemoryHolder>& holders,
                           const AllocatorTotals& totals) {
  std::map<TensorKind, double> kinds;
  for (const MemoryHolder& holder : holders) kinds[holder.kind] += holder.bytes;
  std::vector<std::string> parts;
  parts.reserve(kinds.size());
  for (const auto& [kind, bytes] : kinds) {
    parts.push_back(fmt::format(
        "{} {}", kind == TensorKind::other ? "other" : describe(MemoryHolder{.kind = kind}),
        format_bytes(bytes)));
  }
  const bool has_pass =
      kinds.contains(TensorKind::gradients) || kinds.contains(TensorKind::activations);
  return fmt::format("{} in tensors, of {} reserved: {}.{}", format_bytes(totals.allocated),
                     format_bytes(totals.reserved), fmt::join(parts, ", "),
                     has_pass ? " Each pass's workspaces count with its tensors." : "");
}

}  // namespace

std::string times_each_step(const Report& report, double count) {
  const double each_step = count * report.per_step();
  return fmt::format("{:.{}f}×", each_step, each_step < 0.95 ? 2 : 0);
}

void add_gpu_time(const Report& report, std::optional<Table> chosen, std::string_view title_end,
                  Page& page) {
  GpuTimeText text(report, title_end, page);
  chosen ? text.at_length(*chosen) : text.in_brief();
}

void add_memory(const Report& report, Page& page) {
  constexpr double kNearlyFull = 0.5;
  for (const DeviceReport& device : report.devices) {
    const MemoryUse& memory = device.memory;
    add_holders(memory.held_at_failure, 5,
                fmt::format("What held GPU {}'s memory when it ran out", device.number), page);
    if (memory.out_of_memory)
      page.paragraph(describe_kinds(memory.held_at_failure, *memory.out_of_memory),
                     Page::Tone::faint, "  ");
    if (!device.shown || !memory.tensors_at_peak || !memory.held_at_failure.empty()) continue;
    const std::string kinds = describe_kinds(memory.held_at_peak, *memory.tensors_at_peak);
    const bool is_tight =
        device.memory_bytes &&
        memory.tensors_at_peak->reserved > kNearlyFull * static_cast<double>(*device.memory_bytes);
    if (is_tight || !report.has_verdict())
      add_holders(memory.held_at_peak, is_tight ? 4 : 12,
                  fmt::format("What held GPU {}'s memory at its peak", device.number), page);
    page.paragraph(kinds, Page::Tone::faint, "  At the peak: ");
  }
}

}  // namespace gpuwhy
