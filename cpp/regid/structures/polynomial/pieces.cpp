#include "regid/structures/polynomial/pieces.h"

#include "regid/structures/polynomial/gap_filter.h"

namespace regid {
namespace {

// Over longer gaps a Kalman filter gains nothing on a fresh start, and an unstable model's would overflow.
constexpr Index kLongestBridge = 40;

// Joins spans across short gaps, except where those would fall among a piece's first rows.
std::vector<Span> bridged(const std::vector<Span>& spans, Index lead, Index longest) {
  std::vector<Span> joined;
  for (const Span& span : spans) {
    const bool joins = !joined.empty() && joined.back().size() > lead && span.begin - joined.back().end <= longest;
    if (joins) {
      joined.back().end = span.end;
    } else {
      joined.push_back(span);
    }
  }
  return joined;
}

std::vector<Span> usable_spans(const FitTask& task, const Experiment& experiment, const Indices& outputs,
                               bool simulating, Index lead) {
  const Layout& layout = task.layout;
  std::vector<Span> spans = {{0, experiment.length}};
  const bool own_gaps_pass = simulating || outputs.size() == 1;
  for (Index c = 0; c < task.record.channels(); ++c) {
    if (!experiment.has_gaps(c)) continue;
    const bool own = std::binary_search(outputs.begin(), outputs.end(), c);
    const bool used = std::any_of(outputs.begin(), outputs.end(), [&](Index i) {
      return (c < layout.outputs ? layout.equations[i].a[c] : layout.equations[i].b[c - layout.outputs]).count > 0;
    });
    if (own ? !own_gaps_pass : used) spans = where_present(spans, experiment.channel(c));
  }
  const Index output = outputs[0];
  if (simulating || outputs.size() > 1 || !experiment.has_gaps(output)) return spans;
  if (!GapFilter::is_needed(layout, output)) return spans;
  std::vector<Span> pieces;
  for (const Span& span : spans) {
    const Index longest = layout.equations[output].a[output].count > 0 ? kLongestBridge : 25 * kLongestBridge;
    for (const Span& piece : bridged(where_present({span}, experiment.channel(output)), lead, longest))
      pieces.push_back(piece);
  }
  return pieces;
}

// Fills gaps along straight lines, and leaves their rows out.
void fill_gaps(VectorView filled, VectorView factors, double fallback) {
  Index known = -1;
  for (Index t = 0; t <= filled.size(); ++t) {
    if (t < filled.size() && std::isnan(filled[t])) continue;
    const double after = t < filled.size() ? filled[t] : known >= 0 ? filled[known] : fallback;
    const double before = known >= 0 ? filled[known] : after;
    for (Index s = known + 1; s < t; ++s) {
      filled[s] = before + (after - before) * real(s - known) / real(t - known);
      factors[s] = 0;
    }
    known = t;
  }
}

double input_variation(const Record& record, const Piece& piece) {
  double sum = 0;
  for (Index c = record.outputs; c < record.channels(); ++c) {
    const auto input =
        ConstSamples(record.experiments[piece.experiment]->channel(c) + piece.rows.begin, piece.rows.size()).array();
    const double spread = (input - input.mean()).square().sum() / square(record.unit(c));
    if (!std::isnan(spread)) sum += std::log(spread / real(piece.rows.size()) + 1e-6);
  }
  return sum;
}

}  // namespace

// The sum of a row's terms is right once the past no longer enters it directly, given the modes of each F. The rows
// after that are right but for the modes of the last recursion, which also take up as many wrong rows as its order.
StartPlan plan_start(const FitTask& task, const Indices& outputs, bool simulating) {
  const Layout& layout = task.layout;
  const bool estimated = task.frame.start != Start::kSkip;
  StartPlan plan;
  Indices settled;
  Indices modes;
  for (const Index i : outputs) {
    const Equation& equation = layout.equations[i];
    Index a_order = 0;
    for (const Term& term : equation.a) a_order = std::max(a_order, term.count);
    Index time = simulating ? 0 : a_order;
    for (Index j = 0; j < layout.inputs; ++j) time = std::max(time, equation.b[j].last() - equation.f[j].count);
    settled.push_back(time);
    modes.push_back(simulating ? a_order : equation.c.count);
    plan.lead = std::max(plan.lead, time + (simulating ? 0 : layout.noise_memory(i)) - modes.back());
  }
  if (!estimated) {
    plan.lead = std::max(plan.lead, layout.history);
    return plan;
  }
  const auto add = [&](Port port, Index output, Index input, Lags times) {
    if (times.count > 0) plan.sources.push_back({port, output, input, times, plan.unknowns});
    plan.unknowns += times.count;
  };
  for (Index m = 0; m < length(outputs); ++m) {
    add(simulating ? Port::kEquation : Port::kNoise, outputs[m], 0, {plan.lead, modes[m]});
    for (Index j = 0; j < layout.inputs; ++j)
      add(Port::kChannel, outputs[m], j, {settled[m], layout.equations[outputs[m]].f[j].count});
  }
  return plan;
}

std::vector<Piece> cut_pieces(const FitTask& task, const Indices& outputs, bool simulating, const StartPlan& plan) {
  std::vector<Piece> pieces;
  for (Index e = 0; e < length(task.record.experiments); ++e) {
    const Experiment& experiment = *task.record.experiments[e];
    for (const Span& rows : usable_spans(task, experiment, outputs, simulating, plan.lead)) {
      const bool at_rest = task.frame.start == Start::kRest && rows.begin == 0;
      Piece piece{e, rows, at_rest, at_rest ? 0 : plan.lead, {}, {}};
      if (!at_rest && (rows.size() - plan.lead) * length(outputs) <= plan.unknowns) continue;
      if (task.options.huber ||
          std::any_of(outputs.begin(), outputs.end(), [&](Index i) { return experiment.has_gaps(i); })) {
        piece.filled.resize(rows.size(), length(outputs));
        piece.factors.setOnes(rows.size(), length(outputs));
        for (Index m = 0; m < length(outputs); ++m) {
          piece.filled.col(m) = ConstSamples(experiment.channel(outputs[m]) + rows.begin, rows.size());
          fill_gaps(piece.filled.col(m), piece.factors.col(m), task.frame.centres(outputs[m], e));
        }
      }
      pieces.push_back(std::move(piece));
    }
  }
  return pieces;
}

std::vector<Piece> most_excited(const Record& record, const std::vector<Piece>& pieces, Index samples) {
  struct Candidate {
    const Piece* whole;
    Piece part;
    double variation;
  };
  std::vector<Candidate> candidates;
  for (const Piece& piece : pieces) {
    // Up to 32 stretches of each piece, the last of which ends with it.
    const Index slack = std::max<Index>(piece.rows.size() - samples, 0);
    const Index steps = std::min<Index>((slack + samples - 1) / samples, 31);
    for (Index step = 0; step <= steps; ++step) {
      const Index begin = piece.rows.begin + (step > 0 ? slack * step / steps : 0);
      Piece part{piece.experiment,
                 {begin, std::min(begin + samples, piece.rows.end)},
                 piece.at_rest && step == 0,
                 piece.lead,
                 {},
                 {}};
      const double variation = input_variation(record, part);
      candidates.push_back({&piece, std::move(part), variation});
    }
  }
  std::stable_sort(candidates.begin(), candidates.end(), [](auto& a, auto& b) { return a.variation > b.variation; });
  std::vector<Piece> chosen;
  for (Candidate& candidate : candidates) {
    Piece& part = candidate.part;
    if (candidate.whole->filled.size() > 0) {
      part.filled = candidate.whole->filled.middleRows(part.rows.begin - candidate.whole->rows.begin, part.rows.size());
      part.factors =
          candidate.whole->factors.middleRows(part.rows.begin - candidate.whole->rows.begin, part.rows.size());
    }
    samples -= part.rows.size();
    chosen.push_back(std::move(part));
    if (samples <= 0) break;
  }
  std::stable_sort(chosen.begin(), chosen.end(), [](auto& a, auto& b) { return a.experiment < b.experiment; });
  return chosen;
}

}  // namespace regid
