#include "regid/structures/dynamics/dynamics.h"

#include "regid/linalg/outer_products.h"

namespace regid {
namespace {

// Of a chunk's slopes, so that they stay in the first cache where they can.
constexpr Index kValuesPerChunk = 4096;

}  // namespace

std::vector<Stretch> cut_stretches(const Experiment& experiment, Index first_input, const Indices& needed_channels,
                                   Index lead, const Vector& centre) {
  std::vector<Span> spans = {{0, experiment.length}};
  for (const Index c : needed_channels) {
    if (experiment.has_gaps(c)) spans = where_present(spans, experiment.channel(c));
  }
  std::vector<Stretch> stretches;
  for (const Span& span : spans) {
    if (span.size() > lead) stretches.push_back({&experiment, first_input, span, lead, centre, 0, false, {}, {}});
  }
  return stretches;
}

void mark_gaps(Stretch& stretch, const Indices& outputs) {
  const Experiment& experiment = *stretch.experiment;
  if (std::none_of(outputs.begin(), outputs.end(), [&](Index c) { return experiment.has_gaps(c); })) return;
  stretch.factors.resize(length(outputs), stretch.rows.size());
  for (Index i = 0; i < length(outputs); ++i) {
    const double* y = experiment.channel(outputs[i]) + stretch.rows.begin;
    for (Index t = 0; t < stretch.rows.size(); ++t) stretch.factors(i, t) = std::isnan(y[t]) ? 0 : 1;
  }
}

Runner::Runner(Dynamics& dynamics, Index columns, Index least_rows) : dynamics_(dynamics), columns_(columns) {
  const Index outputs = length(dynamics.outputs);
  const Index width = padded(columns + 1);
  const Index chunk = std::max(std::clamp<Index>(kValuesPerChunk / width, 64, 256), least_rows) / outputs + 1;
  predictions_.resize(outputs, chunk);
  errors_.resize(outputs, chunk);
  if (columns > 0 || least_rows > 0) slopes_.setZero(width, outputs * chunk);
}

void Runner::restart(const Stretch& stretch, const Vector& start, const Vector& levels, Slopes slopes) {
  stretch_ = &stretch;
  rows_ = {stretch.begin(), stretch.begin()};
  dynamics_.restart(stretch, start, levels, slopes);
}

bool Runner::next() {
  rows_ = {rows_.end, std::min(rows_.end + predictions_.cols(), stretch_->rows.end)};
  if (rows_.size() <= 0) return false;
  dynamics_.run(rows_, predictions_, slopes_);
  if (stretch_->first_input > 0) form_errors();
  return true;
}

void Runner::form_errors() {
  const Index count = rows_.size();
  for (Index i = 0; i < errors_.rows(); ++i) {
    const double* y = stretch_->experiment->channel(dynamics_.outputs[i]) + rows_.begin;
    for (Index t = 0; t < count; ++t) errors_(i, t) = y[t] - predictions_(i, t);
  }
  if (stretch_->factors.size() == 0) {
    counted_.resize(0, 0);
    return;
  }
  const auto factors = stretch_->factors.middleCols(rows_.begin - stretch_->rows.begin, count).array();
  counted_ = (factors > 0).cast<double>();
  errors_.leftCols(count) = (factors > 0).select(factors * errors_.leftCols(count).array(), 0);
}

const Matrix& Runner::weighted_rows(const Matrix& whitening) {
  const Index outputs = errors_.rows();
  const Index count = outputs * rows_.size();
  if (counted_.size() > 0) {
    const double* factors = &stretch_->factors(0, rows_.begin - stretch_->rows.begin);
    for (Index k = 0; k < count; ++k) {
      if (factors[k] != 1) slopes_.col(k) *= factors[k];
    }
  }
  for (Index k = 0; k < count; ++k) slopes_(columns_, k) = errors_(k);
  // The whitening is upper triangular, so each row can be replaced in turn.
  for (Index k = 0; k < count && whitening.size() > 0; k += outputs) {
    for (Index i = 0; i < outputs; ++i) {
      slopes_.col(k + i) *= whitening(i, i);
      for (Index j = i + 1; j < outputs; ++j) {
        if (whitening(i, j) != 0) slopes_.col(k + i) += whitening(i, j) * slopes_.col(k + j);
      }
    }
  }
  return slopes_;
}

void ErrorMoments::add(const Runner& runner) {
  const auto errors = runner.errors();
  const Matrix& counted = runner.counted();
  for (Index i = 0; i < products.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double sum = products.rows() == 1 ? errors.squaredNorm() : errors.row(i).dot(errors.row(j));
      products(j, i) = products(i, j) += sum;
      counts(j, i) = counts(i, j) += counted.size() > 0 ? counted.row(i).dot(counted.row(j)) : real(errors.cols());
    }
  }
}

}  // namespace regid
