// Built with RELAY, a kernel starts while the one before it still runs, and waits for it here instead of behind a
// pipeline barrier. Until `wait_for_producer` it stores nothing, and loads only what its launch lists as `early_reads`.
// Every thread must reach both calls. Include this after the parameters, which end with RELAY_PARAMS.

#ifdef RELAY

// One for each dispatch, as relay.cpp lays them out. A run raises a count by exactly PERIOD, so none is ever reset.
struct Counter {
  uint count;
  Pointer alarm;
  uint rest_of_line[28];
};
layout(buffer_reference, buffer_reference_align = 16) buffer Counters { Counter previous, own; };
const uint PERIOD = 1 << 20;

// The lowest bit of the address says whether to wait.
Counters counters() { return Counters(Pointer(p.counters.x & ~1u, p.counters.y)); }

#define PEEK(word) atomicLoad(word, gl_ScopeQueueFamily, gl_StorageSemanticsNone, gl_SemanticsVolatile)
const int PUBLISH = gl_SemanticsRelease | gl_SemanticsMakeAvailable;
const int OBSERVE = gl_SemanticsAcquire | gl_SemanticsMakeVisible;
const int EXCHANGE = gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible;

bool previous_has_finished(uint own_count) {
  for (uint poll = 0; poll < 4096; ++poll) {
    if ((PEEK(counters().previous.count) ^ own_count) >= PERIOD) return true;
  }
  return false;
}

// Vulkan does not promise that the dispatch before ever runs while this one waits. So after about a second this one
// raises the alarm, which ends every other wait and makes the host throw.
void wait_for_previous() {
  const uint own_count = PEEK(counters().own.count);
  for (uint attempt = 0; !previous_has_finished(own_count); ++attempt) {
    Words alarm = Words(counters().own.alarm);
    if (attempt < 512 && PEEK(alarm.v[0]) == 0) continue;
    atomicStore(alarm.v[0], 1u, gl_ScopeQueueFamily, gl_StorageSemanticsNone, gl_SemanticsRelaxed);
    break;
  }
  memoryBarrier(gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, OBSERVE);
}

void wait_for_producer() {
  if (thread_index() == 0 && (p.counters.x & 1) != 0) wait_for_previous();
  controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, EXCHANGE);
}

void signal_consumer() {
  controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, EXCHANGE);
  if (thread_index() != 0) return;
  const uint share = gl_WorkGroupID.x == 0 ? PERIOD - (gl_NumWorkGroups.x - 1) : 1;
  atomicAdd(counters().own.count, share, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, PUBLISH);
}

#else

void wait_for_producer() {}
void signal_consumer() {}

#endif
