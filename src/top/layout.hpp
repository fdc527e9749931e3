#pragma once

#include "top/canvas.hpp"
#include "top/dashboard.hpp"

namespace gpuwhy {

Canvas lay_out(const Dashboard& board, int width, int height);

}  // namespace gpuwhy
