// Built with RELAY, a kernel starts while the one before it still runs, and waits in its shader instead of behind a
// pipeline barrier. Until `wait_for_producer` it stores nothing, and loads only what its launch lists as `early_reads`.
// Every thread must reach that call and `signal_consumer`. Include this after the parameters, which end with RELAY_PARAMS.
//
// With POLLS that call waits for nothing. The kernel then reads its `polled_reads` over and over, until no f16 in them
// is UNWRITTEN, which saves two memory fences and two trips to memory. It shares the counter of the kernel before it.

const uint UNWRITTEN = 0xFFFF;  // A NaN that `pack_halves` never gives here.

// Not zero if any of the eight is.
uint unwritten_in(uvec4 cell) {
  const uvec4 borrows = (~cell - 0x00010001u) & cell;
  return (borrows.x | borrows.y | borrows.z | borrows.w) & 0x80008000u;
}

#ifdef RELAY

const bool RELAYS = true;
layout(constant_id = 106) const bool POLLS = false;

// As relay.cpp lays them out. A run raises a count by exactly PERIOD, so it need not be reset.
struct Counter {
  uint count;
  uint workgroups;  // That raise it.
  Pointer alarm;
  uint rest_of_line[28];
};
layout(buffer_reference, buffer_reference_align = 16) buffer Counters { Counter previous, own; };
const uint PERIOD = 1 << 24;

// The lowest bit of the address says whether to wait.
Counters counters() { return Counters(Pointer(p.counters.x & ~1u, p.counters.y)); }

#define PEEK(word) atomicLoad(word, gl_ScopeQueueFamily, gl_StorageSemanticsNone, gl_SemanticsVolatile)
const int PUBLISH = gl_SemanticsRelease | gl_SemanticsMakeAvailable;
const int OBSERVE = gl_SemanticsAcquire | gl_SemanticsMakeVisible;
const int EXCHANGE = gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible;

layout(buffer_reference, buffer_reference_align = 16) volatile queuefamilycoherent buffer PolledCells { uvec4 v[]; };
layout(buffer_reference, buffer_reference_align = 2) volatile queuefamilycoherent buffer PolledShorts { uint16_t v[]; };
uvec4 peek8(Pointer from, uint index) { return PolledCells(from).v[index / 8]; }
uint peek1(Pointer from, uint index) { return uint(PolledShorts(from).v[index]); }

uint polls = 0;

// Vulkan does not promise that the dispatch before ever runs while this one waits. So after about a second this one
// raises the alarm, which ends every other wait and makes the host throw.
bool may_poll_again() {
  if (++polls % 4096 != 0) return true;
  Words alarm = Words(counters().own.alarm);
  if (polls < 512 * 4096 && PEEK(alarm.v[0]) == 0) return true;
  atomicStore(alarm.v[0], 1u, gl_ScopeQueueFamily, gl_StorageSemanticsNone, gl_SemanticsRelaxed);
  return false;
}

uint share_of_period = 1;

void wait_for_producer() {
  if (POLLS) return;
  if (thread_index() == 0) {
    if (gl_WorkGroupID.x == 0) share_of_period = PERIOD - (counters().own.workgroups - 1);
    if ((p.counters.x & 1) != 0) {
      const uint own_count = PEEK(counters().own.count);
      while ((PEEK(counters().previous.count) ^ own_count) < PERIOD && may_poll_again()) {}
      memoryBarrier(gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, OBSERVE);
    }
  }
  controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, EXCHANGE);
}

void signal_consumer() {
  controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, EXCHANGE);
  if (thread_index() != 0) return;
  atomicAdd(counters().own.count, share_of_period, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer, PUBLISH);
}

#else

const bool RELAYS = false, POLLS = false;
uvec4 peek8(Pointer from, uint index) { return uvec4(0); }
uint peek1(Pointer from, uint index) { return 0; }
bool may_poll_again() { return false; }
void wait_for_producer() {}
void signal_consumer() {}

#endif

Packed8 load_or_peek(Pointer from, uint type, uint index) {
  return POLLS ? Packed8(peek8(from, index), uvec4(0)) : load_packed8(from, type, index);
}

// One thread polls one entry for the whole workgroup, which keeps the traffic low until the others are about to be written.
void wait_for_entry(Pointer from, uint index) {
  if (thread_index() == 0) {
    while (peek1(from, index) == UNWRITTEN && may_poll_again()) {}
  }
  barrier();
}
