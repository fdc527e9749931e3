#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/time.hpp"

namespace gpuwhy {

template <class Number>
Number median(std::vector<Number> values, Number if_empty = {}) {
  if (values.empty()) return if_empty;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  if (values.size() % 2 == 1) return *middle;
  return *middle - (*middle - *std::max_element(values.begin(), middle)) / 2;
}

inline Nanos scaled(Nanos time, double factor) {
  if (factor == 1) return time;
  // Rounded inline, since the replay spends its time here.
  constexpr double kFurthest = 1e17;
  const double product = static_cast<double>(time) * factor;
  const double bounded = product < kFurthest ? std::max(product, -kFurthest) : kFurthest;
  return static_cast<Nanos>(bounded + std::copysign(0.5, bounded));
}

// The values of a map, largest `weight` first.
template <class Map, class Weight>
std::vector<typename Map::mapped_type> ranked(const Map& rows, Weight weight) {
  std::vector<typename Map::mapped_type> list;
  list.reserve(rows.size());
  for (const auto& [key, row] : rows) list.push_back(row);
  std::ranges::stable_sort(list, std::greater{}, weight);
  return list;
}

}  // namespace gpuwhy
