// Block reads and writes of buffers. Of a block of n words, lane l holds words l, l + lanes, l + 2 * lanes and so on.
// emulation.py gives these functions their many names.

// This keeps a block in registers. In a kernel with barriers, PoCL 3.0 gave wrong results when a loop filled it.
#define PITCHSPEC_UNROLLED _Pragma("unroll")

// V is n words of type T.
#define PITCHSPEC_BLOCK_IN(space, V, T, n) \
    PITCHSPEC_INLINE V pitchspec_read_##V(const pitchspec_lane_t* self, const space T* from) { \
        union { V value; T words[n]; } block; \
        PITCHSPEC_UNROLLED for (uint j = 0; j < n; ++j) \
            block.words[j] = from[self->lane + j * self->lanes]; \
        return block.value; \
    } \
    PITCHSPEC_INLINE void pitchspec_write_##V(const pitchspec_lane_t* self, space T* to, V value) { \
        const union { V value; T words[n]; } block = {value}; \
        PITCHSPEC_UNROLLED for (uint j = 0; j < n; ++j) \
            to[self->lane + j * self->lanes] = block.words[j]; \
    }
#define PITCHSPEC_BLOCK(V, T, n) PITCHSPEC_BLOCK_IN(__global, V, T, n) PITCHSPEC_BLOCK_IN(__local, V, T, n)
