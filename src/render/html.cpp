#include "render/html.hpp"
std::string gpuwhy::render_html(const Trace&, const Report&){return "";}
