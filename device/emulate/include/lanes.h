// What the sub-group functions stand on. A sub-group is a run of work-items in linear local order, its lanes.
// They exchange values through `pitchspec_scratch`, across the runtime's barrier, so all of the runtime's work-group
// must make the same calls. The sanitizer tells whether they do, and finds undefined uses.

typedef struct {
    uint lane, lanes, size, number;
    uint first, items;  // In the runtime's own work-group: where lane 0 is, and how many work-items there are.
    uint rounds;
    __local uint16* scratch;
} pitchspec_lane_t;

// Macros that the kernel uses name no member, since it may have macros of its own with such names.
#define PITCHSPEC_MEMBER(name) \
    PITCHSPEC_INLINE uint pitchspec_##name##_of(const pitchspec_lane_t* self) { return self->name; }
PITCHSPEC_MEMBER(lane) PITCHSPEC_MEMBER(lanes) PITCHSPEC_MEMBER(size) PITCHSPEC_MEMBER(number)

// The two halves of the scratch memory take turns, so one barrier is enough for an exchange.
#define PITCHSPEC_SLOTS(self) (self->scratch + self->rounds++ % 2 * self->items + self->first)
#define PITCHSPEC_SLOT(T, lane) (*(__local T*)(slots + (lane)))

PITCHSPEC_INLINE void pitchspec_enter(pitchspec_lane_t* self, const pitchspec_item_t* item, __local uint16* scratch)
{
    self->lanes = item->grid->lanes;
    self->lane = item->linear_id % self->lanes;
    self->number = item->linear_id / self->lanes;
    self->size = min(self->lanes, item->items - (item->linear_id - self->lane));
    self->first = pitchspec_real_id() - self->lane;
    self->items = pitchspec_real_size();
    self->rounds = 0;
    self->scratch = scratch;
}

#define PITCHSPEC_BEGIN_LANE \
    pitchspec_lane_t pitchspec_lane[1]; \
    pitchspec_enter(pitchspec_lane, pitchspec_item, pitchspec_scratch);
