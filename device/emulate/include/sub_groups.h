// The functions of cl_khr_subgroups and cl_intel_subgroups, and of their companions for other types and for shuffles.

// A shuffle from a lane that is not there is allowed, and only its result is undefined. That is all ones, a NaN.
#define PITCHSPEC_EXCHANGES(T) \
    PITCHSPEC_INLINE __local uint16* pitchspec_gather(pitchspec_lane_t* self, T value) { \
        __local uint16* slots = PITCHSPEC_SLOTS(self); \
        PITCHSPEC_SLOT(T, self->lane) = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return slots; \
    } \
    PITCHSPEC_INLINE T pitchspec_shuffle(pitchspec_lane_t* self, T value, uint source) { \
        const union { uint16 words; T value; } undefined = {(uint16)(UINT_MAX)}; \
        __local uint16* slots = pitchspec_gather(self, value); \
        return source < self->size ? PITCHSPEC_SLOT(T, source) : undefined.value; \
    } \
    /* From two values that lie end to end. Each is fetched from the same lane, and then one is chosen. */ \
    PITCHSPEC_INLINE T pitchspec_shuffle(pitchspec_lane_t* self, T low, T high, uint index) { \
        const uint source = index < 2 * self->lanes ? index % self->lanes : UINT_MAX; \
        low = pitchspec_shuffle(self, low, source); \
        high = pitchspec_shuffle(self, high, source); \
        return index < self->lanes ? low : high; \
    }
// Over the first `count` lanes.
#define PITCHSPEC_FOLDS(T, name, identity, step) \
    PITCHSPEC_INLINE T pitchspec_##name(pitchspec_lane_t* self, T value, uint count) { \
        __local uint16* slots = pitchspec_gather(self, value); \
        value = count ? PITCHSPEC_SLOT(T, 0) : (T)(identity); \
        for (uint lane = 1; lane < count; ++lane) \
            value = step; \
        return value; \
    }
// W is the type in which `least` and `most` take a T.
#define PITCHSPEC_TYPE(T, W, least, most, lowest, highest) \
    PITCHSPEC_EXCHANGES(T) PITCHSPEC_EXCHANGES(T##2) PITCHSPEC_EXCHANGES(T##3) PITCHSPEC_EXCHANGES(T##4) \
    PITCHSPEC_EXCHANGES(T##8) \
    PITCHSPEC_FOLDS(T, add, 0, value + PITCHSPEC_SLOT(T, lane)) \
    PITCHSPEC_FOLDS(T, min, highest, least((W)value, (W)PITCHSPEC_SLOT(T, lane))) \
    PITCHSPEC_FOLDS(T, max, lowest, most((W)value, (W)PITCHSPEC_SLOT(T, lane)))
#define PITCHSPEC_INTEGER(T, lowest, highest) PITCHSPEC_TYPE(T, T, min, max, lowest, highest)
#define PITCHSPEC_REAL(T, W) PITCHSPEC_TYPE(T, W, fmin, fmax, -INFINITY, INFINITY)

PITCHSPEC_INTEGER(char, CHAR_MIN, CHAR_MAX) PITCHSPEC_INTEGER(uchar, 0, UCHAR_MAX)
PITCHSPEC_INTEGER(short, SHRT_MIN, SHRT_MAX) PITCHSPEC_INTEGER(ushort, 0, USHRT_MAX)
PITCHSPEC_INTEGER(int, INT_MIN, INT_MAX) PITCHSPEC_INTEGER(uint, 0, UINT_MAX)
PITCHSPEC_INTEGER(long, LONG_MIN, LONG_MAX) PITCHSPEC_INTEGER(ulong, 0, ULONG_MAX)
PITCHSPEC_REAL(float, float)
PITCHSPEC_EXCHANGES(char16) PITCHSPEC_EXCHANGES(uchar16) PITCHSPEC_EXCHANGES(short16) PITCHSPEC_EXCHANGES(ushort16)
PITCHSPEC_EXCHANGES(int16) PITCHSPEC_EXCHANGES(uint16) PITCHSPEC_EXCHANGES(float16)
#ifdef PITCHSPEC_HALF
PITCHSPEC_REAL(half, float) PITCHSPEC_EXCHANGES(half16)
#endif
#ifdef cl_khr_fp64
PITCHSPEC_REAL(double, double)
#endif

#define PITCHSPEC_LANE pitchspec_lane_of(pitchspec_lane)
#define PITCHSPEC_LANES pitchspec_lanes_of(pitchspec_lane)
#define PITCHSPEC_SUB_GROUPS(items) (((uint)(items) + PITCHSPEC_LANES - 1) / PITCHSPEC_LANES)
#define get_max_sub_group_size() pitchspec_lanes_of(pitchspec_lane)
#define get_sub_group_size() pitchspec_size_of(pitchspec_lane)
#define get_sub_group_local_id() pitchspec_lane_of(pitchspec_lane)
#define get_sub_group_id() pitchspec_number_of(pitchspec_lane)
#define get_num_sub_groups() PITCHSPEC_SUB_GROUPS(get_local_size(0) * get_local_size(1) * get_local_size(2))
#define get_enqueued_num_sub_groups() \
    PITCHSPEC_SUB_GROUPS(get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2))
#define sub_group_barrier(flags, ...) barrier(flags)

#define PITCHSPEC_SHUFFLED(...) pitchspec_shuffle(pitchspec_lane, __VA_ARGS__)
#define sub_group_shuffle(v, source) PITCHSPEC_SHUFFLED(v, (uint)(source))
#define sub_group_shuffle_xor(v, mask) PITCHSPEC_SHUFFLED(v, PITCHSPEC_LANE ^ (uint)(mask))
#define sub_group_shuffle_down(v, delta) PITCHSPEC_SHUFFLED(v, add_sat(PITCHSPEC_LANE, (uint)(delta)))
#define sub_group_shuffle_up(v, delta) \
    PITCHSPEC_SHUFFLED(v, (uint)max((long)PITCHSPEC_LANE - (long)(uint)(delta), -1l))
#define intel_sub_group_shuffle(v, source) PITCHSPEC_SHUFFLED(v, (uint)(source))
#define intel_sub_group_shuffle_xor(v, mask) PITCHSPEC_SHUFFLED(v, PITCHSPEC_LANE ^ (uint)(mask))
#define intel_sub_group_shuffle_down(v, next, delta) PITCHSPEC_SHUFFLED(v, next, PITCHSPEC_LANE + (uint)(delta))
#define intel_sub_group_shuffle_up(previous, v, delta) \
    PITCHSPEC_SHUFFLED(previous, v, PITCHSPEC_LANE + PITCHSPEC_LANES - (uint)(delta))
#define sub_group_broadcast(v, source) PITCHSPEC_SHUFFLED(v, (uint)(source))
#define intel_sub_group_broadcast(v, source) sub_group_broadcast(v, source)

#define PITCHSPEC_REDUCE(op, v) pitchspec_##op(pitchspec_lane, v, pitchspec_size_of(pitchspec_lane))
#define PITCHSPEC_SCAN(op, v, own) pitchspec_##op(pitchspec_lane, v, PITCHSPEC_LANE + own)
#define sub_group_any(condition) PITCHSPEC_REDUCE(max, (int)((int)(condition) != 0))
#define sub_group_all(condition) PITCHSPEC_REDUCE(min, (int)((int)(condition) != 0))
#define sub_group_reduce_add(v) PITCHSPEC_REDUCE(add, v)
#define sub_group_scan_exclusive_add(v) PITCHSPEC_SCAN(add, v, 0)
#define sub_group_scan_inclusive_add(v) PITCHSPEC_SCAN(add, v, 1)
#define sub_group_reduce_min(v) PITCHSPEC_REDUCE(min, v)
#define sub_group_scan_exclusive_min(v) PITCHSPEC_SCAN(min, v, 0)
#define sub_group_scan_inclusive_min(v) PITCHSPEC_SCAN(min, v, 1)
#define sub_group_reduce_max(v) PITCHSPEC_REDUCE(max, v)
#define sub_group_scan_exclusive_max(v) PITCHSPEC_SCAN(max, v, 0)
#define sub_group_scan_inclusive_max(v) PITCHSPEC_SCAN(max, v, 1)
#define intel_sub_group_reduce_add(v) PITCHSPEC_REDUCE(add, v)
#define intel_sub_group_scan_exclusive_add(v) PITCHSPEC_SCAN(add, v, 0)
#define intel_sub_group_scan_inclusive_add(v) PITCHSPEC_SCAN(add, v, 1)
#define intel_sub_group_reduce_min(v) PITCHSPEC_REDUCE(min, v)
#define intel_sub_group_scan_exclusive_min(v) PITCHSPEC_SCAN(min, v, 0)
#define intel_sub_group_scan_inclusive_min(v) PITCHSPEC_SCAN(min, v, 1)
#define intel_sub_group_reduce_max(v) PITCHSPEC_REDUCE(max, v)
#define intel_sub_group_scan_exclusive_max(v) PITCHSPEC_SCAN(max, v, 0)
#define intel_sub_group_scan_inclusive_max(v) PITCHSPEC_SCAN(max, v, 1)
