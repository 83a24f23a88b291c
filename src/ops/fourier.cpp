// Cooley and Tukey's algorithm with large radices, each a product with a small matrix, which every backend is fast at.

#include "ops/fourier.h"

#include <bit>
#include <cmath>
#include <functional>
#include <numbers>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

constexpr std::int64_t best_radix = 32, longest_direct_dft = 64, largest_radix = 256;

template <class Function>
Complex both_parts(const Complex& z, const Function& function) {
  return {function(z.re), z.im ? function(z.im) : Value()};
}

/// exp(-2 pi i power(row, column) / period), as a constant.
template <class Power>
Complex roots_of_unity(Graph graph, std::int64_t rows, std::int64_t columns, std::int64_t period, const Power& power) {
  std::vector<float> re(rows * columns), im(rows * columns);
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const std::int64_t steps = power(i / columns, i % columns) % period;
    const double angle = -2 * std::numbers::pi * static_cast<double>(steps) / static_cast<double>(period);
    // Exact zeros keep the bins that are real so.
    re[i] = 4 * steps == period || 4 * steps == 3 * period ? 0 : static_cast<float>(std::cos(angle));
    im[i] = 2 * steps % period == 0 ? 0 : static_cast<float>(std::sin(angle));
  }
  return {graph.constant(Tensor({rows, columns}, re)), graph.constant(Tensor({rows, columns}, im))};
}

Complex direct_dft(const Complex& x) {
  const std::int64_t n = x.re.dim(-1);
  const Complex w = roots_of_unity(x.re.graph(), n, n, n, std::multiplies());
  if (!x.im) return {matmul(x.re, w.re), matmul(x.re, w.im)};
  return {matmul(x.re, w.re) + matmul(x.im, -w.im), matmul(x.re, w.im) + matmul(x.im, w.re)};
}

/// A divisor of n near the best radix, or 0 if it has only large ones.
std::int64_t radix_for(std::int64_t n) {
  for (std::int64_t radix = best_radix; radix > 1; --radix) {
    if (n % radix == 0 && radix * radix <= 2 * n) return radix;
  }
  for (std::int64_t radix = best_radix + 1; radix <= largest_radix; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

/// For [rows, r m]: X[r k + p] = sum_j w_m^(j k) w_n^(j p) sum_q w_r^(q p) x[j + m q].
Complex split_dft(const Complex& x, std::int64_t r) {
  const std::int64_t n = x.re.dim(1), m = n / r;
  const auto swapped = [](const Complex& z, std::int64_t outer, std::int64_t inner) {
    return both_parts(z, [&](const Value& part) { return transpose(reshape(part, {-1, outer, inner}), 1, 2); });
  };
  const Complex twiddles = roots_of_unity(x.re.graph(), m, r, n, std::multiplies());
  return swapped(dft(swapped(complex_product(direct_dft(swapped(x, r, m)), twiddles), m, r)), r, m);
}

/// Bluestein: X[k] = c[k] sum_j x[j] c[j] conj(c[k - j]), with c[j] = exp(-i pi j^2 / n), is a convolution.
Complex chirp_dft(const Complex& x) {
  const std::int64_t n = x.re.dim(1);
  const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const Complex chirp = roots_of_unity(x.re.graph(), 1, n, 2 * n, [](std::int64_t, std::int64_t j) { return j * j; });
  const Complex signal =
      both_parts(complex_product(x, chirp), [&](const Value& part) { return pad(part, {0}, {size - n}); });
  const Complex filter = both_parts({chirp.re, -chirp.im}, [&](const Value& part) {
    return concat({pad(part, {0}, {size - 2 * n + 1}), slice(part, 1, n, 0, -1)}, 1);
  });
  const Complex convolved = inverse_dft(complex_product(dft(signal), dft(filter)));
  return complex_product(both_parts(convolved, [&](const Value& part) { return crop(part, 1, 0, n); }), chirp);
}

}  // namespace

Complex complex_product(const Complex& a, const Complex& b) {
  if (!a.im) return {a.re * b.re, a.re * b.im};
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Complex dft(const Complex& x) {
  if (x.re.type().elements() == 0) return {x.re, x.re};
  const ir::KeepF32 keep(x.re.graph());
  const std::int64_t n = x.re.dim(-1), radix = n <= longest_direct_dft ? n : radix_for(n);
  const Complex rows = both_parts(x, [&](const Value& part) { return reshape(part, {-1, n}); });
  const Complex bins = radix == n ? direct_dft(rows) : radix > 0 ? split_dft(rows, radix) : chirp_dft(rows);
  return both_parts(bins, [&](const Value& part) { return reshape(part, x.re.shape()); });
}

Complex inverse_dft(const Complex& x) {
  const Complex swapped = dft({x.im, x.re});
  const double scale = 1 / static_cast<double>(x.re.dim(-1));
  return {swapped.im * scale, swapped.re * scale};
}

}  // namespace pumice::ops
