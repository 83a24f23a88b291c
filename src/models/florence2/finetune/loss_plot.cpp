#include "models/florence2/finetune/loss_plot.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace pumice::florence2::finetuning {
namespace {

constexpr double plot_left = 60, plot_right = 700, plot_top = 40, plot_bottom = 360;
constexpr const char* training_colour = "#1f77b4";
constexpr const char* validation_colour = "#d95f02";

/// 1, 2 or 5 times a power of ten, of which at most 8 reach `range`.
double tick_spacing(double range) {
  const double unit = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double multiple : {1, 2, 5}) {
    if (8 * multiple * unit >= range) return multiple * unit;
  }
  return 10 * unit;
}

std::string svg_text(double x, double y, const char* anchor, const std::string& text, const char* colour = "#333") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' fill='{}'>{}</text>\n", x, y, anchor, colour, text);
}

}  // namespace

std::string loss_plot(const std::vector<FinetuneStep>& steps) {
  double highest = 1e-3;
  for (const FinetuneStep& step : steps) highest = std::max({highest, step.loss, step.validation_loss.value_or(0)});
  const double loss_tick = tick_spacing(highest), loss_ticks = std::ceil(highest / loss_tick);
  const auto last_step = static_cast<double>(steps[0].steps);
  const auto x_of = [&](double step) { return std::lerp(plot_left, plot_right, step / last_step); };
  const auto y_of = [&](double loss) { return std::lerp(plot_bottom, plot_top, loss / (loss_ticks * loss_tick)); };

  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 730 410' font-family='sans-serif' font-size='13'>\n"
      "<rect width='730' height='410' fill='white'/>\n";
  for (int i = 0; i <= loss_ticks; ++i) {
    const double y = y_of(i * loss_tick);
    svg += fmt::format("<path d='M{} {:.1f}H{}' stroke='#ddd'/>\n", plot_left, y, plot_right);
    svg += svg_text(plot_left - 8, y + 4, "end", fmt::format("{:g}", i * loss_tick));
  }
  const double step_tick = std::max(tick_spacing(last_step), 1.0);
  for (int i = 0; i * step_tick <= last_step; ++i) {
    svg += svg_text(x_of(i * step_tick), plot_bottom + 20, "middle", fmt::format("{:.0f}", i * step_tick));
  }
  svg += svg_text((plot_left + plot_right) / 2, plot_bottom + 40, "middle", "step");

  std::string training, validation;
  for (const FinetuneStep& step : steps) {
    const double x = x_of(static_cast<double>(step.step));
    training += fmt::format("{:.1f},{:.1f} ", x, y_of(step.loss));
    if (!step.validation_loss) continue;
    validation += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='4' fill='{}'/>\n", x, y_of(*step.validation_loss),
                              validation_colour);
  }
  svg += fmt::format("<polyline fill='none' stroke='{}' points='{}'/>\n{}", training_colour, training, validation);
  svg += svg_text(plot_left, plot_top - 15, "start", "training loss", training_colour);
  if (!validation.empty())
    svg += svg_text(plot_left + 110, plot_top - 15, "start", "validation loss", validation_colour);
  return svg + "</svg>\n";
}

}  // namespace pumice::florence2::finetuning
