// The sampling of ops::select_tokens, by one workgroup. Include this after the policy and the ranking.

#include "philox.glsl"

const float SAMPLING_FLOOR = -32;  // ops::sampling_floor
const uint QUADS = CHUNKS * CHUNK / 4;

// The slot's adjusted logits, padded with -inf to whole chunks.
Pointer adjusted_logits(uint slot) { return advanced(p.scratch, slot * CHUNKS * CHUNK * 4); }

Pointer sampled_row;
float sampled_top;

vec4 tempered(uint quad) { return (load4(sampled_row, TYPE_F32, 4 * quad) - sampled_top) / real_rule(RULE_TEMPERATURE); }

// For each of four cutoffs, how many tokens are at or above it, and their sum of exp(y).
void measure(vec4 cutoffs, out vec4 counts, out vec4 masses) {
  counts = masses = vec4(0);
  for (uint quad = thread_index(); quad < QUADS; quad += THREADS) {
    const vec4 y = tempered(quad);
    UNROLL for (uint i = 0; i < 4; ++i) {
      const vec4 is_above = vec4(greaterThanEqual(vec4(y[i]), cutoffs));
      counts += is_above;
      masses += is_above * exp(y[i]);
    }
  }
  counts = team_sum(counts, THREADS);
  masses = team_sum(masses, THREADS);
}

// The highest cutoff, from `low` up, that keeps top_k tokens or top_p of the mass. Each pass cuts the range in five,
// until it holds one token: the last to be kept. Tokens that tie use all the passes, which reach 2^-32.
float raised_cutoff(float low, bool by_mass) {
  float high = 1, target = 0, low_count = 0, high_count = 0;
  for (uint pass = 0; pass < 17; ++pass) {
    const vec4 cutoffs = pass == 0 ? vec4(low) : low + (high - low) * vec4(0.2, 0.4, 0.6, 0.8);
    vec4 counts, masses;
    measure(cutoffs, counts, masses);
    if (pass == 0) {
      target = by_mass ? real_rule(RULE_TOP_P) * masses.x : min(real_rule(RULE_TOP_K), counts.x);
      low_count = counts.x;
      continue;
    }
    const vec4 weights = by_mass ? masses : counts;
    UNROLL for (uint i = 0; i < 4; ++i) {
      if (weights[i] >= target) low = cutoffs[i], low_count = counts[i];
      if (weights[3 - i] < target) high = cutoffs[3 - i], high_count = counts[3 - i];
    }
    if (low_count - high_count <= 1) break;
  }
  return low;
}

vec4 gumbel_of(uvec4 bits) {
  const vec4 u = min((vec4(bits) + 0.5) / 4294967296.0, 1 - 1 / 16777216.0);
  // The smallest u win, and 1 - u would lose their digits.
  const vec4 series = u * (1 + u * (1 / 2.0 + u * (1 / 3.0 + u / 4)));
  return -log(mix(-log(1 - u), series, lessThan(u, vec4(1 / 32.0))));
}

// The best of this thread's tokens, with their noise.
Candidate drawn_candidate(uint slot, int position) {
  sampled_row = adjusted_logits(slot);
  vec4 tops = vec4(LOWEST);
  for (uint quad = thread_index(); quad < QUADS; quad += THREADS) tops = max(tops, load4(sampled_row, TYPE_F32, 4 * quad));
  sampled_top = team_max(max(max(tops.x, tops.y), max(tops.z, tops.w)), THREADS);

  float cutoff = SAMPLING_FLOOR;
  for (uint by_mass = 0; by_mass < 2; ++by_mass) {
    if (by_mass == 0 ? real_rule(RULE_TOP_K) > 0 : real_rule(RULE_TOP_P) < 1) cutoff = raised_cutoff(cutoff, by_mass == 1);
  }

  const uvec2 key = uvec2(load_int(p.key, 2 * slot), load_int(p.key, 2 * slot + 1));
  Candidate best = NO_CANDIDATE;
  for (uint quad = thread_index(); quad < QUADS; quad += THREADS) {
    const vec4 y = tempered(quad);
    if (all(lessThan(y, vec4(cutoff)))) continue;
    const vec4 noisy = y + gumbel_of(philox(uvec4(quad, position, 0, 0), key));
    UNROLL for (uint i = 0; i < 4; ++i) best = better(best, candidate(y[i] >= cutoff ? noisy[i] : -INFINITY, 4 * quad + i));
  }
  return best;
}
