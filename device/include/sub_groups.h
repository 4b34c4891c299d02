// Sub-groups for devices that lack them. A sub-group is a run of PITCHSPEC_LANES work-items in linear local order.
// Lanes talk through local memory and barriers, so every work-item of a work-group must make the same calls.
// `pitchspec_lanes`, 64 bytes a work-item, is added to the parameters of each function that needs it.

#define PITCHSPEC_ITEM \
    ((uint)((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0)))
#define PITCHSPEC_ITEMS ((uint)(get_local_size(0) * get_local_size(1) * get_local_size(2)))
#define PITCHSPEC_OVERLOAD static inline __attribute__((overloadable))

#define PITCHSPEC_SHUFFLE(T) \
    PITCHSPEC_OVERLOAD T pitchspec_shuffle(__local uint16* scratch, uint first, T value, uint lane) { \
        __local T* slots = (__local T*)scratch; \
        slots[PITCHSPEC_ITEM] = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        value = slots[min(first + lane, PITCHSPEC_ITEMS - 1)]; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return value; \
    }
#define PITCHSPEC_FOLD(T, name, start, step) \
    PITCHSPEC_OVERLOAD T pitchspec_##name(__local uint16* scratch, uint first, T value, uint count) { \
        __local T* slots = (__local T*)scratch; \
        slots[PITCHSPEC_ITEM] = value; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        value = start; \
        for (uint lane = first; lane < first + count; ++lane) \
            value = step; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        return value; \
    }
#define PITCHSPEC_SCALAR(T) \
    PITCHSPEC_SHUFFLE(T) \
    PITCHSPEC_FOLD(T, add, 0, value + slots[lane]) \
    PITCHSPEC_FOLD(T, min, value, slots[lane] < value ? slots[lane] : value) \
    PITCHSPEC_FOLD(T, max, value, slots[lane] > value ? slots[lane] : value)
#define PITCHSPEC_VECTORS(T) \
    PITCHSPEC_SCALAR(T) PITCHSPEC_SHUFFLE(T##2) PITCHSPEC_SHUFFLE(T##3) PITCHSPEC_SHUFFLE(T##4) \
    PITCHSPEC_SHUFFLE(T##8) PITCHSPEC_SHUFFLE(T##16)

PITCHSPEC_VECTORS(float) PITCHSPEC_VECTORS(int) PITCHSPEC_VECTORS(uint) PITCHSPEC_VECTORS(short)
PITCHSPEC_VECTORS(ushort) PITCHSPEC_VECTORS(char) PITCHSPEC_VECTORS(uchar)
PITCHSPEC_SCALAR(long) PITCHSPEC_SCALAR(ulong)
#ifdef cl_khr_fp16
PITCHSPEC_VECTORS(half)
#endif

// Lane l of a block of n words holds words l, l + lanes, l + 2 * lanes and so on.
#define PITCHSPEC_BLOCK(T, n) \
    static inline T##n pitchspec_read_##T##n(const __global T* from, uint lanes) { \
        T words[n]; \
        for (uint j = 0; j < n; ++j) \
            words[j] = from[PITCHSPEC_ITEM % lanes + j * lanes]; \
        return vload##n(0, words); \
    } \
    static inline void pitchspec_write_##T##n(__global T* to, T##n value, uint lanes) { \
        T words[n]; \
        vstore##n(value, 0, words); \
        for (uint j = 0; j < n; ++j) \
            to[PITCHSPEC_ITEM % lanes + j * lanes] = words[j]; \
    }
PITCHSPEC_BLOCK(uint, 2) PITCHSPEC_BLOCK(uint, 4) PITCHSPEC_BLOCK(uint, 8)
PITCHSPEC_BLOCK(ushort, 2) PITCHSPEC_BLOCK(ushort, 4) PITCHSPEC_BLOCK(ushort, 8)

#define PITCHSPEC_FIRST (get_sub_group_id() * PITCHSPEC_LANES)
#define intel_reqd_sub_group_size(n)
#define get_max_sub_group_size() ((uint)PITCHSPEC_LANES)
#define get_sub_group_size() min((uint)PITCHSPEC_LANES, PITCHSPEC_ITEMS - PITCHSPEC_FIRST)
#define get_num_sub_groups() ((PITCHSPEC_ITEMS + PITCHSPEC_LANES - 1) / PITCHSPEC_LANES)
#define get_sub_group_id() (PITCHSPEC_ITEM / PITCHSPEC_LANES)
#define get_sub_group_local_id() (PITCHSPEC_ITEM % PITCHSPEC_LANES)
#define sub_group_barrier(flags) barrier(flags)

#define intel_sub_group_shuffle(v, lane) \
    pitchspec_shuffle(pitchspec_lanes, PITCHSPEC_FIRST, v, (uint)(lane) % PITCHSPEC_LANES)
#define sub_group_shuffle(v, lane) intel_sub_group_shuffle(v, lane)
#define sub_group_broadcast(v, lane) intel_sub_group_shuffle(v, lane)
#define intel_sub_group_shuffle_xor(v, mask) intel_sub_group_shuffle(v, get_sub_group_local_id() ^ (mask))
#define sub_group_shuffle_xor(v, mask) intel_sub_group_shuffle_xor(v, mask)
// Both values are fetched before one is chosen, since no lane may skip a barrier.
#define PITCHSPEC_EITHER(near, far, lane) ({ \
    const uint pitchspec_lane = (lane); \
    const __typeof__(near) pitchspec_near = intel_sub_group_shuffle(near, pitchspec_lane); \
    const __typeof__(far) pitchspec_far = intel_sub_group_shuffle(far, pitchspec_lane); \
    pitchspec_lane < PITCHSPEC_LANES ? pitchspec_near : pitchspec_far; })
#define intel_sub_group_shuffle_down(v, next, delta) PITCHSPEC_EITHER(v, next, get_sub_group_local_id() + (delta))
#define intel_sub_group_shuffle_up(previous, v, delta) \
    PITCHSPEC_EITHER(previous, v, get_sub_group_local_id() + PITCHSPEC_LANES - (delta))

#define sub_group_reduce_add(v) pitchspec_add(pitchspec_lanes, PITCHSPEC_FIRST, v, get_sub_group_size())
#define sub_group_reduce_min(v) pitchspec_min(pitchspec_lanes, PITCHSPEC_FIRST, v, get_sub_group_size())
#define sub_group_reduce_max(v) pitchspec_max(pitchspec_lanes, PITCHSPEC_FIRST, v, get_sub_group_size())
#define sub_group_scan_exclusive_add(v) pitchspec_add(pitchspec_lanes, PITCHSPEC_FIRST, v, get_sub_group_local_id())
#define sub_group_scan_inclusive_add(v) pitchspec_add(pitchspec_lanes, PITCHSPEC_FIRST, v, get_sub_group_local_id() + 1)
#define sub_group_any(condition) sub_group_reduce_max((int)((condition) != 0))
#define sub_group_all(condition) sub_group_reduce_min((int)((condition) != 0))

#define intel_sub_group_block_read(p) ((p)[get_sub_group_local_id()])
#define intel_sub_group_block_read2(p) pitchspec_read_uint2(p, PITCHSPEC_LANES)
#define intel_sub_group_block_read4(p) pitchspec_read_uint4(p, PITCHSPEC_LANES)
#define intel_sub_group_block_read8(p) pitchspec_read_uint8(p, PITCHSPEC_LANES)
#define intel_sub_group_block_write(p, v) ((void)((p)[get_sub_group_local_id()] = (v)))
#define intel_sub_group_block_write2(p, v) pitchspec_write_uint2(p, v, PITCHSPEC_LANES)
#define intel_sub_group_block_write4(p, v) pitchspec_write_uint4(p, v, PITCHSPEC_LANES)
#define intel_sub_group_block_write8(p, v) pitchspec_write_uint8(p, v, PITCHSPEC_LANES)
#define intel_sub_group_block_read_us(p) ((p)[get_sub_group_local_id()])
#define intel_sub_group_block_read_us2(p) pitchspec_read_ushort2(p, PITCHSPEC_LANES)
#define intel_sub_group_block_read_us4(p) pitchspec_read_ushort4(p, PITCHSPEC_LANES)
#define intel_sub_group_block_read_us8(p) pitchspec_read_ushort8(p, PITCHSPEC_LANES)
#define intel_sub_group_block_write_us(p, v) ((void)((p)[get_sub_group_local_id()] = (v)))
#define intel_sub_group_block_write_us2(p, v) pitchspec_write_ushort2(p, v, PITCHSPEC_LANES)
#define intel_sub_group_block_write_us4(p, v) pitchspec_write_ushort4(p, v, PITCHSPEC_LANES)
#define intel_sub_group_block_write_us8(p, v) pitchspec_write_ushort8(p, v, PITCHSPEC_LANES)
