#include "share/amount.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/strings.hpp"

namespace gpuwhy::sharing {
namespace {

constexpr int kMostSlices = 16;

Bytes whole_mebibytes(double bytes) { return static_cast<Bytes>(bytes / kMebibyte) * kMebibyte; }

std::optional<double> bytes_in_unit(std::string_view unit) {
  if (unit == "b") return 1;
  const auto power = std::string_view("kmgt").find(unit.front());
  if (power == std::string_view::npos || !equals_any(unit.substr(1), {"", "b", "i", "ib"}))
    return std::nullopt;
  return std::pow(1024.0, power + 1);
}

}  // namespace

Bytes Amount::of(Bytes capacity) const {
  return percent > 0 ? whole_mebibytes(capacity * percent / 100) : bytes;
}

double parse_percent(std::string_view typed, std::string_view flag) {
  std::string_view text = trim(typed);
  const bool has_sign = text.ends_with('%');
  if (has_sign) text.remove_suffix(1);
  const double percent = parse_number<double>(trim(text)).value_or(0);
  if (!(percent > 0 && percent <= 100))
    throw UserError(
        fmt::format("{} takes a percentage above 0 and up to 100%, not \"{}\".", flag, typed));
  if (!has_sign && percent <= 1)
    throw UserError(
        fmt::format("{0} {1} is ambiguous. Write {1}% or {2:g}%.", flag, text, 100 * percent));
  return percent;
}

Amount parse_amount(std::string_view typed, std::string_view flag) {
  constexpr double kLargest = 1e18;
  const std::string text = lower_case(trim(typed));
  if (text.ends_with('%')) return {.percent = parse_percent(text, flag)};
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_number<double>(std::string_view(text).substr(0, digits));
  const std::string_view unit = trim(std::string_view(text).substr(digits));
  if (number && unit.empty())
    throw UserError(
        fmt::format("{0} {1} is ambiguous. Give a unit, as in {1}G, {1}M or {1}%.", flag, text));
  const double bytes = number ? *number * bytes_in_unit(unit).value_or(0) : 0;
  if (bytes < kMebibyte || bytes > kLargest) {
    throw UserError(fmt::format(
        "{} takes a size from 1M up, such as 4G or 4096M, or a part such as 25%, not \"{}\".", flag,
        typed));
  }
  return {.bytes = std::llround(bytes)};
}

Split parse_split(std::string_view typed) {
  Split result;
  const auto count = parse_number<int>(trim(typed));
  if (!count) {
    for (const std::string_view size : split(typed, ','))
      result.sizes.push_back(parse_amount(size, "--split"));
  }
  result.count = count.value_or(static_cast<int>(result.sizes.size()));
  if (result.count < 2 || result.count > kMostSlices) {
    throw UserError(
        fmt::format("--split takes 2 to {} slices, as a count (2) or as sizes (4G,4G), not \"{}\".",
                    kMostSlices, typed));
  }
  return result;
}

std::vector<Bytes> Split::divide(Bytes whole, Bytes capacity) const {
  std::vector<Bytes> slices(count, whole_mebibytes(static_cast<double>(whole) / count));
  for (std::size_t i = 0; i < sizes.size(); ++i) slices[i] = sizes[i].of(capacity);
  return slices;
}

}  // namespace gpuwhy::sharing
