// Block reads and writes. Of a block of n words, lane l holds words l, l + lanes, l + 2 * lanes and so on.
// emulation.py gives these functions their many names.

PITCHSPEC_INLINE void pitchspec_block(PITCHSPEC_CALLER, ulong address, uint alignment)
{
    pitchspec_agree(self, path, note, place, address);
    if (address % alignment)
        pitchspec_flag(note, place, PITCHSPEC_MISALIGNED);
    if (self->size < self->lanes)
        pitchspec_flag(note, place, PITCHSPEC_SHORT);
}

// This keeps a block in registers. In a kernel with barriers, PoCL 3.0 gave wrong results when a loop filled it.
#define PITCHSPEC_UNROLLED _Pragma("unroll")

// V is n words of type T.
#define PITCHSPEC_BLOCK_IN(space, read_alignment, V, T, n) \
    PITCHSPEC_INLINE V pitchspec_read_##V(PITCHSPEC_CALLER, const space T* from) { \
        union { V value; T words[n]; } block; \
        pitchspec_block(self, path, note, place, (size_t)from, read_alignment); \
        PITCHSPEC_UNROLLED for (uint j = 0; j < n; ++j) \
            block.words[j] = from[self->lane + j * self->lanes]; \
        return block.value; \
    } \
    PITCHSPEC_INLINE void pitchspec_write_##V(PITCHSPEC_CALLER, space T* to, V value) { \
        const union { V value; T words[n]; } block = {value}; \
        pitchspec_block(self, path, note, place, (size_t)to, 16); \
        PITCHSPEC_UNROLLED for (uint j = 0; j < n; ++j) \
            to[self->lane + j * self->lanes] = block.words[j]; \
    }
#define PITCHSPEC_BLOCK(V, T, n) \
    PITCHSPEC_BLOCK_IN(__global, 4, V, T, n) PITCHSPEC_BLOCK_IN(__local, 16, V, T, n) PITCHSPEC_IMAGE_BLOCK(V, T, n)

#ifndef PITCHSPEC_IMAGES
#define PITCHSPEC_IMAGE_BLOCK(V, T, n)
#else
// An image's block is bytes, with no conversion, so they are put together again from what a pixel reads as.
// Word j lies in row y + j. Only images of one channel are emulated.
#define PITCHSPEC_PIXEL_BYTES(access) \
    PITCHSPEC_INLINE int pitchspec_pixel_bytes(access image2d_t image, __global pitchspec_note_t* note, uint place) { \
        const int type = get_image_channel_data_type(image), order = get_image_channel_order(image); \
        const int bytes = type == CLK_FLOAT || type == CLK_UNSIGNED_INT32 ? 4 \
            : type == CLK_HALF_FLOAT || type == CLK_UNSIGNED_INT16 ? 2 : type == CLK_UNSIGNED_INT8 ? 1 : 0; \
        if (order != CLK_R || !bytes) \
            pitchspec_flag(note, place, order == CLK_RGBA && bytes > 1 ? PITCHSPEC_WIDE_PIXEL : PITCHSPEC_OTHER_PIXEL); \
        return max(bytes, 1); \
    }
PITCHSPEC_PIXEL_BYTES(__read_only) PITCHSPEC_PIXEL_BYTES(__write_only)

PITCHSPEC_INLINE uint pitchspec_read_pixel(__read_only image2d_t image, int2 at)
{
    const int type = get_image_channel_data_type(image);
    ushort bits;
    at = clamp(at, (int2)(0), get_image_dim(image) - 1);
    if (type != CLK_FLOAT && type != CLK_HALF_FLOAT)
        return read_imageui(image, at).x;
    vstore_half(read_imagef(image, at).x, 0, (half*)&bits);
    return type == CLK_FLOAT ? as_uint(read_imagef(image, at).x) : bits;
}

PITCHSPEC_INLINE void pitchspec_write_pixel(__write_only image2d_t image, int2 at, uint word)
{
    const int type = get_image_channel_data_type(image);
    const ushort bits = word;
    if (any(at < 0) || any(at >= get_image_dim(image)))
        return;
    if (type == CLK_FLOAT || type == CLK_HALF_FLOAT)
        write_imagef(image, at, (float4)(type == CLK_FLOAT ? as_float(word) : vload_half(0, (const half*)&bits)));
    else
        write_imageui(image, at, (uint4)(type == CLK_UNSIGNED_INT32 ? word : type == CLK_UNSIGNED_INT16 ? bits : bits & 0xFF));
}

#define PITCHSPEC_IMAGE_BLOCK(V, T, n) \
    PITCHSPEC_INLINE V pitchspec_read_##V(PITCHSPEC_CALLER, __read_only image2d_t image, int2 at) { \
        union { V value; uchar bytes[n][sizeof(T)]; } block; \
        const int size = pitchspec_pixel_bytes(image, note, place); \
        pitchspec_block(self, path, note, place, as_ulong(at), 1); \
        PITCHSPEC_UNROLLED for (int j = 0; j < n; ++j) \
            PITCHSPEC_UNROLLED for (int byte = 0, x = at.x + self->lane * sizeof(T); byte < (int)sizeof(T); ++byte, ++x) \
                block.bytes[j][byte] = pitchspec_read_pixel(image, (int2)(x / size, at.y + j)) >> 8 * (x & (size - 1)); \
        return block.value; \
    } \
    PITCHSPEC_INLINE void pitchspec_write_##V(PITCHSPEC_CALLER, __write_only image2d_t image, int2 at, V value) { \
        const union { V value; T words[n]; } block = {value}; \
        const int size = pitchspec_pixel_bytes(image, note, place), x = at.x + self->lane * sizeof(T); \
        pitchspec_block(self, path, note, place, as_ulong(at), 4); \
        if (size > (int)sizeof(T)) \
            pitchspec_flag(note, place, PITCHSPEC_OTHER_PIXEL); \
        PITCHSPEC_UNROLLED for (int j = 0; j < n; ++j) \
            for (int byte = 0; byte < (int)sizeof(T); byte += size) \
                pitchspec_write_pixel(image, (int2)((x + byte) / size, at.y + j), (ulong)block.words[j] >> 8 * byte); \
    }
#endif
