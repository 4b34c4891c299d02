// What the sub-group functions stand on. A sub-group is a run of work-items in linear local order, its lanes.
// They exchange values through `pitchspec_scratch`, and leave word of undefined uses in `pitchspec_notes`.

// groups.py reads the notes, and has the same numbers.
enum { PITCHSPEC_SHUFFLE, PITCHSPEC_BROADCAST, PITCHSPEC_FOLD, PITCHSPEC_BARRIER, PITCHSPEC_READ, PITCHSPEC_WRITE };
enum {
    PITCHSPEC_OUT_OF_RANGE = 1, PITCHSPEC_ABSENT = 2, PITCHSPEC_MISALIGNED = 4, PITCHSPEC_SHORT = 8,
    PITCHSPEC_WIDE_PIXEL = 16, PITCHSPEC_OTHER_PIXEL = 32, PITCHSPEC_PARTED = 64, PITCHSPEC_GUESSED = 128
};
#define PITCHSPEC_NOTES 1024
typedef struct { uint callers, arguments, place, flags; } pitchspec_note_t;

typedef struct {
    uint lane, lanes, size, number;
    uint first, items;  // In the runtime's own work-group: where lane 0 is, and how many work-items there are.
    uint poison, salt, calls, rounds, abandoned;
    ulong previous;
    __global pitchspec_note_t* notes;
    PITCHSPEC_SCRATCH uint16* scratch;
} pitchspec_lane_t;

// Macros that the kernel uses name no member, since it may have macros of its own with such names.
#define PITCHSPEC_MEMBER(T, name) \
    PITCHSPEC_INLINE T pitchspec_##name##_of(const pitchspec_lane_t* self) { return self->name; }
PITCHSPEC_MEMBER(uint, lane) PITCHSPEC_MEMBER(uint, lanes) PITCHSPEC_MEMBER(uint, size) PITCHSPEC_MEMBER(uint, number)
PITCHSPEC_MEMBER(__global pitchspec_note_t*, notes)

// A call is known by the calls that led to it: 12 bits for each, from the top, and then a one. So within a kernel,
// the later call has the greater number.
#define PITCHSPEC_BELOW(path, n) ((path) - ((path) & -(path)) + (((path) & -(path)) >> 11) * (2 * ((n) % 2048) + 1))
#define PITCHSPEC_PATH PITCHSPEC_BELOW(pitchspec_path, __COUNTER__)
#define PITCHSPEC_CALL_AT(kind, n) \
    pitchspec_lane, PITCHSPEC_BELOW(pitchspec_path, n), pitchspec_notes_of(pitchspec_lane) + (n) % PITCHSPEC_NOTES, \
    (uint)(kind << 26 | sizeof(__FILE__) % 64 << 20 | __LINE__)
#define PITCHSPEC_CALL(kind) PITCHSPEC_CALL_AT(kind, __COUNTER__)
#define PITCHSPEC_CALLER pitchspec_lane_t* self, ulong path, __global pitchspec_note_t* note, uint place

PITCHSPEC_INLINE void pitchspec_flag(__global pitchspec_note_t* note, uint place, uint flag)
{
    atomic_max(&note->place, place);
    atomic_or(&note->flags, flag);
}

PITCHSPEC_INLINE uint pitchspec_mix(ulong word)
{
    word *= 0x9E3779B97F4A7C15ul;
    return (word ^ word >> 29) * 0xBF58476D1CE4E5B9ul >> 32;
}

// All lanes must make this call, with this argument. Lane 0 takes away what the others should add, so any sum
// but zero tells of a fault, and no lane waits for another.
PITCHSPEC_INLINE void pitchspec_agree(PITCHSPEC_CALLER, ulong argument)
{
    const uint weight = (self->lane ? 1 : 1 - self->size) * self->salt;
    atomic_max(&note->place, place);
    atomic_add(&note->callers, weight);
    atomic_add(&note->arguments, weight * pitchspec_mix(argument + ((ulong)++self->calls << 44)));
}

// The two halves of the scratch memory take turns, so one barrier is enough for an exchange.
#define PITCHSPEC_SLOTS(self) (self->scratch + self->rounds % 2 * self->items + self->first)
#define PITCHSPEC_SLOT(T, lane) (*(PITCHSPEC_SCRATCH T*)(slots + (lane)))

// A lane waits for another one, or for all.
enum { PITCHSPEC_ALL = -1 };
enum { PITCHSPEC_WAIT, PITCHSPEC_GO, PITCHSPEC_GO_ALONE };

PITCHSPEC_INLINE void pitchspec_enter(
    pitchspec_lane_t* self, const pitchspec_item_t* item, __global uint* notes, PITCHSPEC_SCRATCH uint16* scratch)
{
    self->lanes = item->grid->lanes;
    self->lane = item->linear_id % self->lanes;
    self->number = item->linear_id / self->lanes;
    self->poison = item->grid->poison;
    self->size = min(self->lanes, item->items - (item->linear_id - self->lane));
    self->first = pitchspec_real_id() - self->lane;
    self->items = pitchspec_real_size();
    self->salt = pitchspec_mix(pitchspec_real_group() * 4096 + self->first + 1) | 1;
    self->calls = self->rounds = self->abandoned = self->previous = 0;
    self->notes = (__global pitchspec_note_t*)notes;
    self->scratch = scratch + PITCHSPEC_SCRATCH_START;
}

#define PITCHSPEC_BEGIN_LANE \
    pitchspec_lane_t pitchspec_lane[1] PITCHSPEC_AT_EXIT; \
    const ulong pitchspec_path = 1ul << 62; \
    pitchspec_enter(pitchspec_lane, pitchspec_item, pitchspec_notes, pitchspec_scratch); \
    PITCHSPEC_AT_START

#ifndef PITCHSPEC_SIMULATOR
// The runtime's barrier needs all of its work-group to make the same calls. rounds.h has no such need.
PITCHSPEC_INLINE uint pitchspec_round(pitchspec_lane_t* self, ulong path, int source, uint fence)
{
    barrier(CLK_LOCAL_MEM_FENCE | fence);
    ++self->rounds;
    return PITCHSPEC_GO;
}
#define PITCHSPEC_AT_START
#define PITCHSPEC_AT_EXIT
#endif
