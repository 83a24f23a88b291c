#version 460
#extension GL_GOOGLE_include_directive : require

// ops::select_tokens in two launches. The first applies the rules to each chunk of each row's vocabulary, and ranks it.
// The second, one workgroup a slot, ranks those candidates or samples, and moves the beams on.

#extension GL_KHR_memory_scope_semantics : require
#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint PHASE = 0;
layout(constant_id = 3) const uint BEAMS = 1;
layout(constant_id = 4) const uint KEPT = 1;
layout(constant_id = 5) const bool SAMPLING = false;
layout(constant_id = 6) const uint VOCABULARY = 1;
layout(constant_id = 7) const uint CHUNK = 2048;
layout(constant_id = 8) const uint CHUNKS = 1;
layout(constant_id = 9) const uint PER_THREAD = 8;  // Tokens, in the first launch.
layout(constant_id = 10) const uint BEAM_TEAM = 256;  // Threads, in the second.
layout(constant_id = 11) const uint HELD = 8;
layout(constant_id = 12) const uint GROUP = 1;
layout(constant_id = 13) const uint SHORTLIST = 1;
layout(constant_id = 14) const uint BAD_WORDS = 1;
layout(constant_id = 15) const uint BAD_WORD_LENGTH = 1;
layout(constant_id = 16) const uint LOG_STEPS = 1;

layout(push_constant) uniform Params {
  Pointer logits;
  Pointer tokens;
  Pointer ancestors;
  Pointer scores;
  Pointer position;
  Pointer last;
  Pointer key_lengths;
  Pointer log;
  Pointer rules;
  Pointer forced;
  Pointer suppressed;
  Pointer bad_words;
  Pointer key;
  Pointer scratch;  // With SAMPLING, each slot's adjusted logits. Then the chunks' results.
  uint slots, capacity;
  RELAY_PARAMS
} p;

#include "lib/relay.glsl"
#include "lib/search_policy.glsl"
#include "lib/search_ranking.glsl"
#include "lib/search_sampling.glsl"

const float DEAD_BEAM_SCORE = -1e9;  // ops::dead_beam_score

// For each chunk of each row, pairs of words: its top logit and its sum of exp(logit - top), then its candidates.
Words2 chunk_results() { return Words2(adjusted_logits(SAMPLING ? p.slots : 0)); }

int position_of(uint row) { return clamp(load_int(p.position, row), 0, int(p.capacity) - 1); }
int forced_token(uint slot, int position) { return load_int(p.forced, slot * p.capacity + position); }

// ---- The first launch

void rank_chunk(uint row, uint chunk) {
  const uint slot = row / BEAMS, first_token = chunk * CHUNK;
  load_rules(slot);
  const int position = position_of(row), key_length = load_int(p.key_lengths, slot);
  const int forced = forced_token(slot, position);
  mark_tokens(row, position, first_token);
  wait_for_producer();
  if (key_length <= 0 || row % BEAMS >= rule(RULE_BEAMS)) return;

  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    logits[i] = logit_of(row, min(first_token + i * THREADS + thread_index(), VOCABULARY - 1));
  }
  float top = LOWEST, total = 0;
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    const uint token = first_token + i * THREADS + thread_index();
    if (forced >= 0) logits[i] = token == forced ? 0 : -INFINITY;
    if (token >= VOCABULARY) logits[i] = -INFINITY;
    top = max(top, logits[i]);
  }
  top = team_max(top, THREADS);
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) total += exp(logits[i] - top);
  total = team_sum(total, THREADS);
  const uint to = (row * CHUNKS + chunk) * (KEPT + 1);
  if (thread_index() == 0) chunk_results().v[to] = floatBitsToUint(vec2(top, total));

  if (forced < 0) adjust_logits(row);
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    const uint token = first_token + i * THREADS + thread_index();
    if (samples()) store1(adjusted_logits(slot), TYPE_F32, token, logits[i]);
    held[i] = candidate(logits[i], token);
  }
  rank_candidates();
  if (thread_index() < KEPT) chunk_results().v[to + 1 + thread_index()] = ranked[thread_index()];
}

// ---- The second launch

shared vec2 normalisers[BEAMS];  // A row's log-probabilities are (logit - x) - y.

bool is_finite(float x) { return (floatBitsToUint(x) & 0x7F800000u) != 0x7F800000u; }

// A team of threads serves each beam, and turns all that the first launch wrote for it into the slot's candidates.
void hold_candidates(uint slot, int position, bool is_running) {
  const uint beam = thread_index() / BEAM_TEAM, lane = thread_index() % BEAM_TEAM;
  const uint row = slot * BEAMS + min(beam, BEAMS - 1);
  const float stored = BEAMS > 1 ? load1(p.scores, TYPE_F32, row) : 0;
  bool is_summary[HELD];
  UNROLL for (uint i = 0; i < HELD; ++i) {
    const uint at = i * BEAM_TEAM + lane;
    const bool exists = at < CHUNKS * (KEPT + 1);
    held[i] = exists ? chunk_results().v[row * CHUNKS * (KEPT + 1) + at] : NO_CANDIDATE;
    is_summary[i] = exists && at % (KEPT + 1) == 0;
  }
  float top = LOWEST, total = 0;
  UNROLL for (uint i = 0; i < HELD; ++i) top = is_summary[i] ? max(top, uintBitsToFloat(held[i].x)) : top;
  top = team_max(top, BEAM_TEAM);
  UNROLL for (uint i = 0; i < HELD; ++i) {
    total += is_summary[i] ? uintBitsToFloat(held[i].y) * exp(uintBitsToFloat(held[i].x) - top) : 0;
  }
  total = team_sum(total, BEAM_TEAM);
  const bool is_sound = is_finite(total) && total > 0;
  const float log_total = log(total);
  if (lane == 0 && beam < BEAMS) normalisers[beam] = vec2(top, is_sound ? log_total : INFINITY);

  const float past = position > 0 && has_beams() ? stored : beam == 0 ? 0 : DEAD_BEAM_SCORE;
  const bool offers = is_running && beam < min(rule(RULE_BEAMS), BEAMS) && is_finite(past);
  UNROLL for (uint i = 0; i < HELD; ++i) {
    precise const float score = past + ((score_of(held[i]) - top) - log_total);
    const bool counts = offers && is_sound && !is_summary[i] && held[i].x != 0;
    held[i] = counts ? candidate(score, beam * VOCABULARY + index_of(held[i])) : NO_CANDIDATE;
  }
  if (offers && !is_sound && lane == 0) held[0] = candidate(INFINITY, beam * VOCABULARY);
}

// A relay that gave up leaves any index in a candidate.
uint parent_of(Candidate c) { return min(index_of(c) / VOCABULARY, BEAMS - 1); }
int token_of(Candidate c) { return int(index_of(c) % VOCABULARY); }
bool ends(Candidate c, int position) { return all(bvec3(c.x != 0, token_of(c) == rule(RULE_END), position >= rule(RULE_PREFIX))); }

void write_log(uint slot, int position, int forced, uint rank) {
  const Candidate c = ranked[rank];
  float logprob = score_of(c);
  if (has_beams() || has_penalty() || samples()) {
    const vec2 normaliser = normalisers[parent_of(c)];
    logprob = (logit_of(slot * BEAMS + parent_of(c), token_of(c)) - normaliser.x) - normaliser.y;
  }
  store4(p.log, TYPE_F32, ((slot * LOG_STEPS + position % LOG_STEPS) * KEPT + rank) * 4,
         vec4(score_of(c), forced >= 0 ? 0 : logprob, parent_of(c), token_of(c)));
}

// Each thread moves whole columns of the tokens or the ancestors, so none reads what another has overwritten.
void inherit(uint first_row, uint parents[BEAMS], uint columns) {
  for (uint at = thread_index(); BEAMS > 1 && at < 2 * columns; at += THREADS) {
    const Pointer table = at % 2 == 0 ? p.tokens : p.ancestors;
    int inherited[BEAMS];
    UNROLL for (uint b = 0; b < BEAMS; ++b) inherited[b] = load_int(table, (first_row + parents[b]) * p.capacity + at / 2);
    UNROLL for (uint b = 0; b < BEAMS; ++b) store_int(table, (first_row + b) * p.capacity + at / 2, inherited[b]);
  }
}

void extend_rows(uint slot, int position) {
  const uint first_row = slot * BEAMS;
  const bool is_done =
      position + 1 >= min(rule(RULE_MAX_STEPS), int(p.capacity)) || (!has_beams() && ends(ranked[0], position));
  uint parents[BEAMS];
  // A bit for each rank that can go on. The beams take them in order, and then the last.
  uint open = 0, own_rank = 0;
  UNROLL for (uint rank = 0; rank + 1 < KEPT; ++rank) open |= uint(!ends(ranked[rank], position)) << rank;
  UNROLL for (uint b = 0; b < BEAMS; ++b) {
    const uint rank = findLSB(open | 1u << (KEPT - 1));
    open &= open - 1;
    parents[b] = parent_of(ranked[rank]);
    if (thread_index() == b) own_rank = rank;
  }
  if (thread_index() < BEAMS) {
    const Candidate c = ranked[own_rank];
    const uint row = first_row + thread_index();
    store1(p.scores, TYPE_F32, row, score_of(c));
    store_int(p.position, row, is_done ? 0 : position + 1);
    store_int(p.last, row, token_of(c));
    store_int(p.tokens, row * p.capacity + position, token_of(c));
    store_int(p.ancestors, row * p.capacity + position, int(first_row + parent_of(c)));
  }
  if (is_done && thread_index() == 0) store_int(p.key_lengths, slot, 0);
  inherit(first_row, parents, position);
}

void advance_slot(uint slot) {
  load_rules(slot);
  wait_for_producer();
  const int position = position_of(slot * BEAMS);
  const bool is_running = load_int(p.key_lengths, slot) > 0;
  hold_candidates(slot, position, is_running);
  const int forced = forced_token(slot, position);
  if (SAMPLING) {
    barrier();
    if (is_running && samples() && forced < 0 && is_finite(normalisers[0].y)) {
      UNROLL for (uint i = 1; i < HELD; ++i) held[i] = NO_CANDIDATE;
      held[0] = drawn_candidate(slot, position);
    }
  }
  rank_candidates();
  if (!is_running) return;
  // The last threads, so that the first need not wait for their loads.
  if (thread_index() >= THREADS - KEPT) write_log(slot, position, forced, THREADS - 1 - thread_index());
  extend_rows(slot, position);
}

void main() {
  if (PHASE == 0 && group_index() < p.slots * BEAMS * CHUNKS) rank_chunk(group_index() / CHUNKS, group_index() % CHUNKS);
  if (PHASE == 1 && group_index() < p.slots) advance_slot(group_index());
  signal_consumer();
}
