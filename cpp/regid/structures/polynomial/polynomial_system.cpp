#include "regid/structures/polynomial/polynomial_system.h"

#include "regid/linalg/dense.h"
#include "regid/linalg/polynomials.h"

namespace regid {
namespace {

// The least |x| with m x = c, as far as the rows of m are independent.
Vector least_norm(const Matrix& m, Vector c) {
  const Index n = m.rows();
  Matrix bordered = Matrix::Zero(n + 1, n + 1);
  bordered.topLeftCorner(n, n) = m.lazyProduct(m.transpose());
  bordered.row(n).head(n) = c;
  partial_cholesky(bordered, n, 1e-14);
  c = bordered.row(n).head(n);
  solve_partial_transposed(bordered, c);
  return m.transpose().lazyProduct(c);
}

std::vector<Vector> error_weights(const PolynomialSystem& system, Index horizon) {
  std::vector<Vector> weights;
  if (horizon == 1 || horizon == kSimulation) return weights;
  const Index outputs = system.layout.outputs;
  weights.resize(outputs * outputs);
  for (Index source = 0; source < outputs; ++source) {
    const Matrix response = noise_response(system, source, horizon);
    for (Index i = 0; i < outputs; ++i) {
      const double negligible = 1e-17 * response.col(i).cwiseAbs().maxCoeff();
      Index count = horizon;
      while (count > 0 && std::abs(response(count - 1, i)) <= negligible) --count;
      weights[i * outputs + source] = response.col(i).head(count);
    }
  }
  return weights;
}

Index longest_of(const std::vector<Vector>& weights, Index at_least) {
  for (const Vector& weight : weights) at_least = std::max(at_least, weight.size());
  return at_least;
}

}  // namespace

std::vector<Source> state_sources(const Layout& layout, bool predicting) {
  std::vector<Source> sources;
  sources.reserve(layout.outputs * (layout.inputs + 3));
  Index offset = 0;
  const auto add = [&](Port port, Index output, Index input, Index count) {
    if (count > 0) sources.push_back({port, output, input, {0, count}, offset});
    offset += count;
  };
  for (Index i = 0; i < layout.outputs; ++i) {
    const Equation& equation = layout.equations[i];
    add(Port::kEquation, i, 0, equation.direct_reach());
    for (Index j = 0; j < layout.inputs; ++j) {
      if (equation.f[j].count > 0) add(Port::kChannel, i, j, std::max(equation.f[j].count, equation.b[j].last()));
    }
    if (predicting) add(Port::kNoise, i, 0, std::max(equation.c.count, layout.noise_memory(i)));
  }
  return sources;
}

Index state_size(const Layout& layout, bool predicting) {
  const std::vector<Source> sources = state_sources(layout, predicting);
  return sources.empty() ? 0 : sources.back().offset + sources.back().times.count;
}

// An equilibrium has A(1) dy - G(1) du = constants. It keeps the inputs at the centre, unless the outputs then lie far
// outside the record and the inputs need to move less, as with an integrator.
void set_operating_point(PolynomialSystem& system, const Record& record, const ConstVectorView& centre,
                         const ConstVectorView& constants) {
  const Layout& layout = system.layout;
  const Index outputs = layout.outputs;
  system.operating_point = centre;
  system.drift.setZero(outputs);
  if (constants.isZero(0)) return;
  Vector units(record.channels());
  for (Index c = 0; c < units.size(); ++c) units[c] = record.unit(c);
  Matrix balance(outputs, units.size());
  for (Index i = 0; i < outputs; ++i) {
    const Equation& equation = layout.equations[i];
    for (Index k = 0; k < outputs; ++k) balance(i, k) = (i == k ? 1 : 0) + equation.a[k].of(system.parameters).sum();
    for (Index j = 0; j < layout.inputs; ++j) {
      balance(i, outputs + j) =
          -equation.b[j].of(system.parameters).sum() / value_at_one(equation.f[j].of(system.parameters));
    }
  }
  balance *= units.asDiagonal();
  const auto drift_after = [&](const Vector& move) -> Vector {
    const Vector drift = constants - balance.lazyProduct(move);
    return (drift.array().abs() > 1e-9 * constants.array().abs().max(1e-6 * units.head(outputs).array()))
        .select(drift, 0);
  };
  Vector move = Vector::Zero(units.size());
  move.head(outputs) = least_norm(balance.leftCols(outputs), constants);
  const bool balanced = drift_after(move).isZero(0);
  if (layout.inputs > 0 && (!balanced || move.lpNorm<Eigen::Infinity>() > 3)) {
    Vector ease = Vector::Ones(units.size());
    ease.head(outputs).setConstant(1e-4);
    const Vector by_inputs = ease.cwiseProduct(least_norm(balance * ease.asDiagonal(), constants));
    if (!balanced || by_inputs.norm() < move.norm()) move = by_inputs;
  }
  system.operating_point += move.cwiseProduct(units);
  system.drift = drift_after(move);
}

Matrix solve_a(const PolynomialSystem& system, const ConstMatrixView& signals) {
  const Layout& layout = system.layout;
  PolynomialFilter filter(layout, index_range(0, layout.outputs), true, 0, 0);
  filter.set_parameters(system.parameters);
  Matrix padded = Matrix::Zero(layout.history + signals.rows(), layout.outputs);
  padded.bottomRows(signals.rows()) = signals;
  std::vector<double*> columns(layout.outputs);
  for (Index i = 0; i < layout.outputs; ++i) columns[i] = padded.col(i).data() + layout.history;
  filter.solve_a(columns.data(), {0, signals.rows()});
  return padded.bottomRows(signals.rows());
}

Matrix noise_response(const PolynomialSystem& system, Index output, Index samples) {
  const Equation& equation = system.layout.equations[output];
  const Vector d = noise_divisor(system.layout, output, system.parameters);
  Matrix pulse = Matrix::Zero(samples, system.layout.outputs);
  pulse.col(output) = filter(monic(equation.c.of(system.parameters)), d, Vector::Unit(samples, 0));
  return solve_a(system, pulse);
}

Predictor::Predictor(const PolynomialSystem& system, Index horizon, Index samples)
    : Predictor(system, horizon, samples, nullptr) {}

Predictor::Predictor(const PolynomialSystem& system, Index horizon, Index samples, const Weights* weights)
    : system_(system),
      horizon_(horizon),
      weights_(weights != nullptr ? *weights : error_weights(system, horizon)),
      history_(longest_of(weights_, system.layout.history)),
      chunk_(Windows::chunk_for(history_, samples)),
      filter_(system.layout, index_range(0, system.layout.outputs), simulating(), history_, chunk_),
      errors_(system.layout.outputs, system.layout.history, chunk_),
      sources_(state_sources(system.layout, !simulating())) {
  filter_.set_parameters(system.parameters);
  Index offset = sources_.empty() ? 0 : sources_.back().offset + sources_.back().times.count;
  for (Index i = 0; i < system.layout.outputs; ++i) sources_.push_back({Port::kEquation, i, 0, {}, offset++, true});
  values_.resize(offset);
}

void Predictor::restart(const ConstVectorView& state, bool with_drift) {
  values_.setZero();
  values_.head(state.size()) = state;
  if (with_drift) values_.tail(system_.drift.size()) = system_.drift;
  filter_.restart(sources_, values_.data());
  errors_.restart();
  taken_ = 0;
}

void Predictor::begin_chunk(Index count) {
  if (taken_ > 0) {
    filter_.advance(taken_);
    errors_.advance(taken_);
  }
  taken_ = count;
}

void Predictor::step(const Experiment& experiment, Span rows, bool has_outputs) {
  const Layout& layout = system_.layout;
  const Index absent = has_outputs ? 0 : layout.outputs;
  const Index count = rows.size();
  begin_chunk(count);
  bool output_gaps = false;
  for (Index c = absent; c < layout.outputs + layout.inputs; ++c) {
    Samples signal(filter_.channel(c), count);
    load_centred(experiment.channel(c - absent) + rows.begin, system_.operating_point[c], count, signal.data());
    if (!experiment.has_gaps(c - absent)) continue;
    if (c < layout.outputs) {
      output_gaps = true;
    } else {
      signal = signal.array().isNaN().select(0, signal);
    }
  }
  if (output_gaps && !simulating()) {
    run_with_gaps(count);
  } else {
    filter_.run({0, count});
  }
  if (has_outputs) form_errors(count);
}

void Predictor::step_still(Index count, const ConstVectorView& levels) {
  begin_chunk(count);
  for (Index i = 0; i < system_.layout.outputs; ++i) std::fill_n(filter_.channel(i), count, levels[i]);
  filter_.run({0, count}, false);
  form_errors(count);
}

// The filters are monic, so the error with a zero in place of an output is minus its prediction.
void Predictor::run_with_gaps(Index count) {
  Index done = 0;
  Indices missing;
  for (Index t = 0; t < count; ++t) {
    missing.clear();
    for (Index i = 0; i < system_.layout.outputs; ++i) {
      if (std::isnan(filter_.channel(i)[t])) missing.push_back(i);
    }
    if (missing.empty()) continue;
    for (const Index i : missing) filter_.channel(i)[t] = 0;
    filter_.run({done, t + 1});
    for (const Index i : missing) filter_.channel(i)[t] = -filter_.result(i)[t];
    done = t;
  }
  filter_.run({done, count});
}

void Predictor::form_errors(Index count) {
  const Index outputs = system_.layout.outputs;
  for (Index i = 0; i < outputs; ++i) {
    Samples errors(error(i), count);
    if (simulating()) {
      errors = ConstSamples(filter_.channel(i), count) - ConstSamples(filter_.result(i), count);
    } else if (weights_.empty()) {
      errors = ConstSamples(filter_.result(i), count);
    }
    for (Index source = 0; source < outputs && !weights_.empty(); ++source) {
      const Vector& weight = weights_[i * outputs + source];
      convolve(weight.data(), weight.size(), 1, filter_.result(source), source > 0 ? error(i) : nullptr, error(i),
               count);
    }
  }
}

void Predictor::write_prediction(Index output, Index count, double* out) {
  const double level = system_.operating_point[output];
  if (simulating()) {
    Samples(out, count) = ConstSamples(filter_.result(output), count).array() + level;
  } else {
    Samples(out, count) =
        (ConstSamples(filter_.channel(output), count) - ConstSamples(error(output), count)).array() + level;
  }
}

void predict(const PolynomialSystem& system, const Experiment& experiment, Span rows, Index horizon,
             const ConstVectorView& state, MatrixView out, bool has_outputs) {
  Predictor predictor(system, horizon, rows.size());
  predictor.restart(state);
  for (Index t = rows.begin; t < rows.end; t += predictor.chunk()) {
    const Span chunk{t, std::min(t + predictor.chunk(), rows.end)};
    predictor.step(experiment, chunk, has_outputs);
    for (Index i = 0; i < out.cols(); ++i)
      predictor.write_prediction(i, chunk.size(), out.col(i).data() + t - rows.begin);
  }
}

}  // namespace regid
