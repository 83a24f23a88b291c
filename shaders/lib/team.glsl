// Reductions over a team: `size` adjacent threads, a power of two up to the whole workgroup. Every member gets the
// result, summed in a fixed order. Every thread of the subgroup must make the call, or of the workgroup for a
// larger team.

shared vec4 team_partials[THREADS / SUBGROUP];

vec4 team_combine(vec4 a, vec4 b, bool largest) { return largest ? max(a, b) : a + b; }

vec4 subgroup_reduce(vec4 x, uint size, bool largest) {
  FOR_REACHES(1, size, x = team_combine(x, subgroupShuffleXor(x, reach), largest))
  return x;
}

vec4 team_reduce(vec4 x, uint size, bool largest) {
  x = subgroup_reduce(x, min(size, SUBGROUP), largest);
  if (size <= SUBGROUP) return x;

  const uint subgroups = size / SUBGROUP, lanes = min(subgroups, SUBGROUP);
  const uint mine = gl_SubgroupID / subgroups * subgroups + gl_SubgroupInvocationID % lanes;
  barrier();
  if (gl_SubgroupInvocationID == 0) team_partials[gl_SubgroupID] = x;
  barrier();
  x = team_partials[mine];
  UNROLL for (uint i = lanes; i < subgroups; i += lanes) x = team_combine(x, team_partials[mine + i], largest);
  return subgroup_reduce(x, lanes, largest);
}

vec4 team_sum(vec4 x, uint size) { return team_reduce(x, size, false); }
float team_sum(float x, uint size) { return team_reduce(vec4(x, 0, 0, 0), size, false).x; }
float team_max(float x, uint size) { return team_reduce(vec4(x, 0, 0, 0), size, true).x; }
