// Finds the KEPT best of the HELD candidates that each thread of a workgroup has.

// A candidate is one number of two words, larger for better ones: the score's bits in sortable form, then the
// complement of its index.
#define Candidate uvec2
const Candidate NO_CANDIDATE = Candidate(0, 0);

// None for a score of -inf or NaN.
Candidate candidate(float score, uint index) {
  const uint bits = floatBitsToUint(score == 0 ? 0 : score);
  if (is_nan(score) || bits == floatBitsToUint(-INFINITY)) return NO_CANDIDATE;
  return Candidate(int(bits) < 0 ? ~bits : bits | 0x80000000u, ~index);
}
float score_of(Candidate c) { return c.x == 0 ? -INFINITY : uintBitsToFloat(int(c.x) < 0 ? c.x & 0x7FFFFFFFu : ~c.x); }
uint index_of(Candidate c) { return c.x == 0 ? 0 : ~c.y; }
bool beats(Candidate a, Candidate b) { return (uint(a.x > b.x) | uint(a.x == b.x) & uint(a.y > b.y)) != 0; }
Candidate better(Candidate a, Candidate b) { return mix(b, a, bvec2(beats(a, b))); }

Candidate held[HELD];
shared Candidate ranked[KEPT];  // Best first.

shared Candidate leaders[THREADS / GROUP];
shared Candidate shortlist[SHORTLIST];
shared uint shortlist_size;

// Each GROUP of threads has a leader. No winner is below the KEPT-th best leader, and few others are above it, so those
// few are listed and each counts its betters. That takes four barriers, however many are kept.
void rank_candidates() {
  const uint me = thread_index();
  Candidate leader = NO_CANDIDATE;
  UNROLL for (uint i = 0; i < HELD; ++i) leader = better(leader, held[i]);
  FOR_REACHES(1, GROUP, leader = better(leader, subgroupShuffleXor(leader, reach)))
  if (me % GROUP == 0) leaders[me / GROUP] = leader;
  if (me < KEPT) ranked[me] = NO_CANDIDATE;
  if (me == 0) shortlist_size = 0;
  barrier();

  if (me < THREADS / GROUP) {
    leader = leaders[me];
    uint betters = 0;
    for (uint i = 0; i < THREADS / GROUP; ++i) betters += uint(beats(leaders[i], leader));
    if (betters == KEPT - 1 && leader.x != 0) ranked[KEPT - 1] = leader;
  }
  barrier();
  if (KEPT == 1) return;

  const Candidate bar = ranked[KEPT - 1];
  UNROLL for (uint i = 0; i < HELD; ++i) {
    if (held[i].x == 0 || beats(bar, held[i])) continue;
    const uint at = atomicAdd(shortlist_size, 1u, gl_ScopeWorkgroup, gl_StorageSemanticsNone, gl_SemanticsRelaxed);
    if (at < SHORTLIST) shortlist[at] = held[i];  // A relay that gave up leaves anything in `held`.
  }
  barrier();

  const uint size = min(shortlist_size, SHORTLIST);
  for (uint at = me; at < size; at += THREADS) {
    const Candidate listed = shortlist[at];
    uint betters = 0;
    for (uint i = 0; i < size; ++i) betters += uint(beats(shortlist[i], listed));
    if (betters < KEPT) ranked[betters] = listed;
  }
  barrier();
}
