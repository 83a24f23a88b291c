#version 460
#extension GL_GOOGLE_include_directive : require

// ops::search_step in two launches. The first ranks each chunk of each row's vocabulary; the second, one workgroup a
// search, ranks those candidates and moves the beams on.

#extension GL_KHR_memory_scope_semantics : require
#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint PHASE = 0;
layout(constant_id = 3) const uint BEAMS = 1;
layout(constant_id = 4) const uint CHUNKS = 1;

layout(push_constant) uniform Params {
  Pointer logits;
  Pointer rules;
  Pointer tokens;
  Pointer ancestors;
  Pointer scores;
  Pointer position;
  Pointer last;
  Pointer log;
  Pointer chunk_results;  // Pairs of words: the chunk's top logit and sum of exponentials, then its candidates.
  uint searches, vocabulary, capacity;
  RELAY_PARAMS
} p;

#include "lib/relay.glsl"

const uint PER_THREAD = 8;
const uint CHUNK = THREADS * PER_THREAD;
const uint KEPT = 2 * BEAMS;
const uint NO_TOKEN = ~0u;

// A candidate is one number of two words, larger for better ones: the score's bits in sortable form, then the
// complement of its index.
#define Candidate uvec2
const Candidate NO_CANDIDATE = Candidate(0, 0);

Candidate candidate(float score, uint index) {
  const uint bits = floatBitsToUint(is_nan(score) ? -INFINITY : score == 0 ? 0 : score);
  return index == NO_TOKEN ? NO_CANDIDATE : Candidate(int(bits) < 0 ? ~bits : bits | 0x80000000u, ~index);
}
float score_of(Candidate c) { return uintBitsToFloat(int(c.x) < 0 ? c.x & 0x7FFFFFFFu : ~c.x); }
uint index_of(Candidate c) { return ~c.y; }
bool beats(Candidate a, Candidate b) { return a.x != b.x ? a.x > b.x : a.y > b.y; }
Candidate better(Candidate a, Candidate b) { return beats(a, b) ? a : b; }

shared Candidate subgroup_best[2][THREADS / SUBGROUP];

// Rounds alternate between two buffers, so one barrier each is enough.
Candidate workgroup_best(Candidate mine, uint round_index) {
  UNROLL for (uint reach = 1; reach < SUBGROUP; reach *= 2) mine = better(mine, subgroupShuffleXor(mine, reach));
  if (gl_SubgroupInvocationID == 0) subgroup_best[round_index % 2][gl_SubgroupID] = mine;
  barrier();
  const uint lanes = min(THREADS / SUBGROUP, SUBGROUP);
  UNROLL for (uint i = 0; i < THREADS / SUBGROUP; i += lanes) {
    mine = better(mine, subgroup_best[round_index % 2][i + gl_SubgroupInvocationID % lanes]);
  }
  UNROLL for (uint reach = 1; reach < lanes; reach *= 2) mine = better(mine, subgroupShuffleXor(mine, reach));
  return mine;
}

int rules[SEARCH_RULE_COUNT];

int forced_token(int position) {
  if (position + 1 == rules[RULE_MAX_NEW] && rules[RULE_FORCED_LAST] >= 0) return rules[RULE_FORCED_LAST];
  return position == 0 ? rules[RULE_FORCED_FIRST] : -1;
}

// ---- The first launch

shared uint banned[CHUNK / 32];

int token_at(uint row, int index) { return load_int(p.tokens, row * p.capacity + index); }

void ban(int token, uint first_token) {
  const uint place = uint(token) - first_token;
  if (token >= 0 && place < CHUNK) {
    atomicOr(banned[place / 32], 1u << (place % 32), gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsRelaxed);
  }
}

void mark_bans(uint row, int position, uint first_token) {
  const int size = rules[RULE_NGRAM];
  for (int start = int(thread_index()); size > 0 && start + size - 1 <= position; start += int(THREADS)) {
    const int token = token_at(row, start + size - 1);
    bool repeats = true;
    for (int i = 0; i < size - 1; ++i) {
      if (token_at(row, start + i) != token_at(row, position - size + 2 + i)) repeats = false;
    }
    if (repeats) ban(token, first_token);
  }
  if (thread_index() != THREADS - 1) return;
  if (position + 1 < rules[RULE_MIN_LENGTH]) ban(rules[RULE_END], first_token);
  const int limited = rules[RULE_RUN_LIMITED];
  if (limited >= 0 && position >= 2 &&
      ivec3(token_at(row, position), token_at(row, position - 1), token_at(row, position - 2)) == ivec3(limited)) {
    ban(limited, first_token);
  }
}

void rank_chunk(uint row, uint chunk) {
  const uint first_token = chunk * CHUNK;
  const int position = clamp(load_int(p.position, row), 0, int(p.capacity) - 1);
  if (thread_index() < CHUNK / 32) banned[thread_index()] = 0;
  barrier();
  mark_bans(row, position, first_token);
  wait_for_producer();

  float logits[PER_THREAD];
  float top = LOWEST;
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    const uint token = first_token + i * THREADS + thread_index();
    logits[i] = load1(p.logits, TYPE_F32, row * p.vocabulary + min(token, p.vocabulary - 1));
    if (token >= p.vocabulary) logits[i] = -INFINITY;
  }
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) top = max(top, logits[i]);
  top = team_max(top, THREADS);
  float total = 0;
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) total += exp(logits[i] - top);
  total = team_sum(total, THREADS);
  const uint to = (row * CHUNKS + chunk) * (KEPT + 1);
  if (thread_index() == 0) Words2(p.chunk_results).v[to] = floatBitsToUint(vec2(top, total));

  const int forced = forced_token(position);
  Candidate mine[PER_THREAD];
  UNROLL for (uint i = 0; i < PER_THREAD; ++i) {
    const uint place = i * THREADS + thread_index(), token = first_token + place;
    const bool allowed = forced >= 0 ? token == forced : ((banned[place / 32] >> (place % 32)) & 1) == 0;
    mine[i] = candidate(!allowed ? -INFINITY : forced >= 0 ? 0 : logits[i], token < p.vocabulary ? token : NO_TOKEN);
  }
  for (uint rank = 0; rank < KEPT; ++rank) {
    Candidate best = NO_CANDIDATE;
    UNROLL for (uint i = 0; i < PER_THREAD; ++i) best = better(best, mine[i]);
    best = workgroup_best(best, rank);
    UNROLL for (uint i = 0; i < PER_THREAD; ++i) mine[i] = mine[i] == best ? NO_CANDIDATE : mine[i];
    if (thread_index() == 0) Words2(p.chunk_results).v[to + 1 + rank] = best;
  }
}

// ---- The second launch

const uint BEAM_TEAM = THREADS / (BEAMS > 8 ? 16 : BEAMS > 4 ? 8 : BEAMS > 2 ? 4 : BEAMS);
shared Candidate ranked[KEPT];
shared float ranked_logprobs[KEPT];

const uint HELD = (CHUNKS * (KEPT + 1) + BEAM_TEAM - 1) / BEAM_TEAM;

// A team of threads serves each beam, and holds all that the first launch wrote for it.
void rank_search(uint search, int position) {
  const uint beam = thread_index() / BEAM_TEAM, lane = thread_index() % BEAM_TEAM;
  const uint row = search * BEAMS + min(beam, BEAMS - 1);
  const float past = BEAMS > 1 ? load1(p.scores, TYPE_F32, row) : 0;
  uvec2 held[HELD];
  bool is_summary[HELD];
  float top = LOWEST, total = 0;
  UNROLL for (uint i = 0; i < HELD; ++i) {
    const uint at = i * BEAM_TEAM + lane;
    const bool exists = beam < BEAMS && at < CHUNKS * (KEPT + 1);
    held[i] = exists ? Words2(p.chunk_results).v[row * CHUNKS * (KEPT + 1) + at] : NO_CANDIDATE;
    is_summary[i] = exists && at % (KEPT + 1) == 0;
  }
  UNROLL for (uint i = 0; i < HELD; ++i) top = is_summary[i] ? max(top, uintBitsToFloat(held[i].x)) : top;
  top = team_max(top, BEAM_TEAM);
  UNROLL for (uint i = 0; i < HELD; ++i) {
    total += is_summary[i] ? uintBitsToFloat(held[i].y) * exp(uintBitsToFloat(held[i].x) - top) : 0;
  }
  const float log_total = log(team_sum(total, BEAM_TEAM));

  float logprobs[HELD];
  UNROLL for (uint i = 0; i < HELD; ++i) {
    precise const float logprob = forced_token(position) >= 0 ? score_of(held[i]) : (score_of(held[i]) - top) - log_total;
    precise const float score = past + logprob;
    logprobs[i] = is_nan(logprob) ? -INFINITY : logprob;
    held[i] = is_summary[i] || held[i] == NO_CANDIDATE ? NO_CANDIDATE : candidate(score, beam * p.vocabulary + index_of(held[i]));
  }
  for (uint rank = 0; rank < KEPT; ++rank) {
    Candidate best = NO_CANDIDATE;
    UNROLL for (uint i = 0; i < HELD; ++i) best = better(best, held[i]);
    best = workgroup_best(best, rank);
    float logprob = 0;
    bool is_mine = false;
    UNROLL for (uint i = 0; i < HELD; ++i) {
      if (held[i] != best) continue;
      held[i] = NO_CANDIDATE;
      logprob = logprobs[i];
      is_mine = true;
    }
    if (is_mine) {
      ranked[rank] = best;
      ranked_logprobs[rank] = logprob;
    }
  }
  barrier();
}

// Each thread moves whole columns of the table, so none reads what another has overwritten.
void inherit(Pointer table, uint first_row, uint parents[BEAMS], uint columns) {
  for (uint column = thread_index(); BEAMS > 1 && column < columns; column += THREADS) {
    int inherited[BEAMS];
    UNROLL for (uint b = 0; b < BEAMS; ++b) inherited[b] = load_int(table, (first_row + parents[b]) * p.capacity + column);
    UNROLL for (uint b = 0; b < BEAMS; ++b) store_int(table, (first_row + b) * p.capacity + column, inherited[b]);
  }
}

void advance_search(uint search) {
  wait_for_producer();
  const uint first_row = search * BEAMS;
  const int position = max(load_int(p.position, first_row), 0);
  rank_search(search, position);
  if (position >= int(p.capacity) - 1) return;

  if (thread_index() < KEPT) {
    const Candidate c = ranked[thread_index()];
    const vec4 entry = vec4(score_of(c), ranked_logprobs[thread_index()], index_of(c) / p.vocabulary, index_of(c) % p.vocabulary);
    store4(p.log, TYPE_F32, ((position * p.searches + search) * KEPT + thread_index()) * 4, entry);
  }

  uint parents[BEAMS];
  uint rank = 0;
  UNROLL for (uint b = 0; b < BEAMS; ++b, ++rank) {
    while (rank + 1 < KEPT && int(index_of(ranked[rank]) % p.vocabulary) == rules[RULE_END]) ++rank;
    const Candidate c = ranked[min(rank, KEPT - 1)];
    parents[b] = min(index_of(c) / p.vocabulary, BEAMS - 1);  // A relay that gave up leaves anything here.
    if (thread_index() != b) continue;
    const uint row = first_row + b;
    const int token = int(index_of(c) % p.vocabulary);
    store1(p.scores, TYPE_F32, row, score_of(c));
    store_int(p.position, row, position + 1);
    store_int(p.last, row, token);
    store_int(p.tokens, row * p.capacity + position + 1, token);
    store_int(p.ancestors, row * p.capacity + position, int(first_row + parents[b]));
  }
  inherit(p.tokens, first_row, parents, position + 1);
  inherit(p.ancestors, first_row, parents, position);
}

void main() {
  UNROLL for (uint i = 0; i < SEARCH_RULE_COUNT; ++i) rules[i] = load_int(p.rules, i);
  if (PHASE == 0 && group_index() < p.searches * BEAMS * CHUNKS) rank_chunk(group_index() / CHUNKS, group_index() % CHUNKS);
  if (PHASE == 1 && group_index() < p.searches) advance_search(group_index());
  signal_consumer();
}
