#include "regid/structures/polynomial/start_fit.h"

#include "regid/linalg/dense.h"
#include "regid/structures/start_selection.h"

namespace regid {
namespace {

constexpr Index kFirstPastInputs = 16;
constexpr Index kMostColumns = 1024;

// The errors that one unit of a state source, or of a level, causes.
struct Influence {
  Predictor predictor;
  Vector levels;
  Vector peaks;
  bool alive = true;

  void check_decay(Index count, Index history) {
    if (!levels.isZero(0)) return;
    alive = false;
    for (Index i = 0; i < peaks.size(); ++i) {
      const ConstSamples errors(predictor.error(i), count);
      peaks[i] = std::max(peaks[i], errors.cwiseAbs().maxCoeff());
      alive = alive || !(errors.tail(std::min(count, 2 * history + 8)).cwiseAbs().maxCoeff() <= 1e-13 * peaks[i]);
    }
  }
};

// Outputs whose starts act on one another: all of a coupled model's, or else one.
struct Cluster {
  Span outputs;
  std::vector<Source> sources;  // with offsets from `first_state`
  Index first_state = 0;
  Index states = 0;
  std::vector<Influence> influences;  // of the sources, then of the levels
  std::vector<LaggedGram> sums;       // by output: of the influences' lags, then of the errors

  Cluster(const PolynomialSystem& system, const Predictor& predictor, Span members, const StartOptions& options)
      : outputs(members) {
    const Index count = system.layout.outputs;
    std::vector<Lags> lags;
    influences.reserve(predictor.sources().size());
    for (const Source& source : predictor.sources()) {
      if (source.constant || !options.fit_state || source.output < outputs.begin || source.output >= outputs.end)
        continue;
      if (sources.empty()) first_state = source.offset;
      sources.push_back(source);
      sources.back().offset = states;
      states += source.times.count;
      lags.push_back(source.times);
      influences.push_back({predictor.twin(), Vector::Zero(count), Vector::Zero(count)});
      influences.back().predictor.restart(Vector::Unit(source.offset + 1, source.offset), false);
    }
    for (Index i = outputs.begin; i < outputs.end && options.fit_level; ++i) {
      lags.push_back({0, 1});
      influences.push_back({predictor.twin(), -Vector::Unit(count, i), Vector()});
      influences.back().predictor.restart(Vector(), false);
    }
    lags.push_back({0, 1});
    sums.assign(outputs.size(), LaggedGram(std::move(lags)));
  }

  void add_chunk(Predictor& predictor, const std::vector<std::vector<Span>>& scored, Span chunk) {
    Signals signals(influences.size() + 1);
    for (Influence& influence : influences) {
      if (influence.alive) influence.predictor.step_still(chunk.size(), influence.levels);
    }
    for (Index i = outputs.begin; i < outputs.end; ++i) {
      for (Index s = 0; s < length(influences); ++s)
        signals[s] = influences[s].alive ? influences[s].predictor.error(i) : nullptr;
      signals.back() = predictor.error(i);
      visit_overlaps(scored[i], chunk, [&](Span part) { sums[i - outputs.begin].add(signals, part); });
    }
  }
};

std::vector<Cluster> sum_errors(const PolynomialSystem& system, const Experiment& experiment, Span rows,
                                const StartOptions& options, Predictor& predictor) {
  const Layout& layout = system.layout;
  const Index together = layout.coupled ? layout.outputs : 1;
  std::vector<Cluster> clusters;
  clusters.reserve(layout.outputs / together);
  for (Index i = 0; i < layout.outputs; i += together)
    clusters.emplace_back(system, predictor, Span{i, i + together}, options);
  std::vector<std::vector<Span>> scored(layout.outputs, {rows});
  for (Index i = 0; i < layout.outputs; ++i) {
    if (experiment.has_gaps(i)) scored[i] = where_present(scored[i], experiment.channel(i));
  }
  predictor.restart(Vector());
  for (Index t = rows.begin; t < rows.end; t += predictor.chunk()) {
    const Span chunk{t, std::min(t + predictor.chunk(), rows.end)};
    predictor.step(experiment, chunk);
    for (Cluster& cluster : clusters) {
      cluster.add_chunk(predictor, scored, chunk);
      for (Influence& influence : cluster.influences) {
        if (influence.alive && chunk.end < rows.end) influence.check_decay(chunk.size(), layout.history);
      }
    }
  }
  return clusters;
}

Index pole_count(const Layout& layout, const Source& source) {
  const Equation& equation = layout.equations[source.output];
  if (source.port == Port::kNoise) return source.times.count;
  if (source.port == Port::kChannel) return equation.f[source.input].count;
  Index count = 0;
  for (const Term& term : equation.a) count = std::max(count, term.count);
  return count;
}

// The entries of the state that stand for poles, earliest first.
Indices pole_entries(const Layout& layout, const std::vector<Source>& sources) {
  Indices entries;
  entries.reserve(sources.size() * 16);
  for (Index t = 0; t < layout.history; ++t) {
    const Index before = length(entries);
    for (const Source& source : sources) {
      if (t < pole_count(layout, source)) entries.push_back(source.offset + t);
    }
    if (length(entries) == before) break;
  }
  return entries;
}

// The states that a unit input leaves, from 1, 2, ..., `depth` samples before the record.
Matrix past_input_states(const PolynomialSystem& system, const std::vector<Source>& sources, Index size, Index depth) {
  const Layout& layout = system.layout;
  Matrix states = Matrix::Zero(size, depth * layout.inputs);
  for (const Source& source : sources) {
    const Equation& equation = layout.equations[source.output];
    for (Index j = 0; j < layout.inputs && source.port != Port::kNoise; ++j) {
      if (source.port == Port::kChannel ? source.input != j : equation.f[j].count > 0) continue;
      const Term& b = equation.b[j];
      for (Index age = 1; age <= depth; ++age) {
        const Index first = std::max(age, b.first);
        const Index count = b.first + b.count - first;
        if (count <= 0) continue;
        states.col((age - 1) * layout.inputs + j).segment(source.offset + first - age, count) =
            b.of(system.parameters).tail(count);
      }
    }
  }
  return states;
}

Vector choose_start(const PolynomialSystem& system, const std::vector<Source>& sources, const Matrix& gram,
                    Index levels, double rows) {
  const Layout& layout = system.layout;
  const Index size = gram.rows() - 1;
  Indices entries = pole_entries(layout, sources);
  const Index free = levels + std::min(length(entries), static_cast<Index>(rows / kRowsPerFreeValue));
  for (Index level = 1; level <= levels; ++level) entries.insert(entries.begin(), size - level);
  const Index deepest =
      length(entries) < size && layout.inputs > 0 ? std::min(layout.history, kMostColumns / layout.inputs) : 0;
  for (Index depth = std::min(deepest, kFirstPastInputs);; depth = std::min(deepest, 4 * depth)) {
    const Selection selection =
        select_leading(gram, entries, past_input_states(system, sources, size, depth), free, rows);
    const Index depth_used = (selection.columns - length(entries)) / std::max<Index>(layout.inputs, 1);
    if (depth == deepest || 2 * depth_used < depth) return selection.values;
  }
}

}  // namespace

StartFit fit_start(const PolynomialSystem& system, const Experiment& experiment, Span rows,
                   const StartOptions& options) {
  const Index outputs = system.layout.outputs;
  Predictor predictor(system, options.horizon, rows.size());
  StartFit fit{Vector::Zero(predictor.state_size()), Vector::Zero(outputs), Vector(outputs)};
  for (Cluster& cluster : sum_errors(system, experiment, rows, options, predictor)) {
    const Index levels = options.fit_level ? cluster.outputs.size() : 0;
    const Index size = cluster.states + levels;
    std::vector<Matrix> grams;
    Matrix pooled;
    double scored = 0;
    for (Index i = cluster.outputs.begin; i < cluster.outputs.end; ++i) {
      const ChannelSummary& summary = experiment.summaries[i];
      scored += real(rows.size()) * real(summary.present) / real(experiment.length);
      grams.push_back(cluster.sums[i - cluster.outputs.begin].take());
      if (cluster.outputs.size() == 1) break;
      if (pooled.size() == 0) pooled.setZero(size + 1, size + 1);
      pooled += grams.back() / (summary.spread > 0 ? summary.spread : 1);
    }
    const Matrix& gram = pooled.size() > 0 ? pooled : grams[0];
    Vector values = Vector::Unit(size + 1, size);
    if (scored > 0 && std::isfinite(gram.diagonal().sum()))
      values.head(size) = choose_start(system, cluster.sources, gram, levels, scored);
    fit.state.segment(cluster.first_state, cluster.states) = values.head(cluster.states);
    fit.levels.segment(cluster.outputs.begin, levels) = values.segment(cluster.states, levels);
    for (Index m = 0; m < length(grams); ++m) {
      // The quadratic form cancels where the start explains nearly everything. Rounding is then all that it tells.
      const double sum = values.dot(grams[m] * values);
      fit.squared_errors[cluster.outputs.begin + m] = sum >= 1e-9 * grams[m](size, size) ? sum : kNaN;
    }
  }
  return fit;
}

std::vector<Span> driven_stretches(const Layout& layout, const Experiment& experiment) {
  std::vector<Span> stretches = {{0, experiment.length}};
  for (Index j = 0; j < layout.inputs; ++j) {
    const auto uses = [&](const Equation& equation) { return equation.b[j].count > 0; };
    if (experiment.has_gaps(layout.outputs + j) &&
        std::any_of(layout.equations.begin(), layout.equations.end(), uses)) {
      stretches = where_present(stretches, experiment.channel(layout.outputs + j));
    }
  }
  return stretches;
}

void predict_from_fitted_starts(const PolynomialSystem& system, const Experiment& experiment,
                                const StartOptions& options, MatrixView out) {
  out.setConstant(kNaN);
  for (const Span& rows : driven_stretches(system.layout, experiment)) {
    const StartFit start = fit_start(system, experiment, rows, options);
    PolynomialSystem levelled = system;
    levelled.operating_point.head(start.levels.size()) += start.levels;
    predict(levelled, experiment, rows, options.horizon, start.state, out.middleRows(rows.begin, rows.size()));
  }
}

}  // namespace regid
