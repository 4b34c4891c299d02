// Images of one to three axes, and arrays of them. A place has three coordinates, of which the first after the image's
// `axes` numbers the layer of an array.
#include "runtime.h"

enum { NORMALIZED = 1, ADDRESSING = 0xE, LINEAR = 0x20 };  // The bits of a sampler, as in opencl-c-base.h.
enum { NONE = 0, CLAMP_TO_EDGE = 2, CLAMP = 4, REPEAT = 6, MIRRORED_REPEAT = 8 };
// Each is followed by its wider forms.
enum { SNORM_INT8 = 0x10D0, UNORM_INT8 = 0x10D2, SIGNED_INT8 = 0x10D7, UNSIGNED_INT8 = 0x10DA, HALF_FLOAT = 0x10DD };
enum { ORDER_R = 0x10B0, ORDER_RG = 0x10B2, ORDER_BGRA = 0x10B6 };

typedef union {
    float real;
    int32_t integer;
    uint32_t bits;
} channel_t;

#define COLOUR ((channel_t*)EXCHANGE)
#define PIXEL ((byte*)EXCHANGE + VALUE_BYTES)

static bool is_normalized(const object_t* image) { return image->format < SIGNED_INT8; }
static uint32_t type_of(const object_t* image)
{
    return image->format >= HALF_FLOAT || is_normalized(image) ? 'f' : image->format >= UNSIGNED_INT8 ? 'u' : 'i';
}
static bool is_signed(const object_t* image) { return image->format < UNORM_INT8 || type_of(image) == 'i'; }
static uint32_t channel_bytes(const object_t* image)
{
    if (is_normalized(image))
        return 1 << image->format % 2;
    return type_of(image) == 'f' ? 2 << (image->format - HALF_FLOAT) : 1 << (image->format - SIGNED_INT8) % 3;
}
static int64_t greatest(const object_t* image) { return (1l << (8 * channel_bytes(image) - is_signed(image))) - 1; }
static uint32_t channels(const object_t* image) { return image->order == ORDER_R ? 1 : image->order == ORDER_RG ? 2 : 4; }
static byte* channel_in_pixel(const object_t* image, uint32_t n)
{
    return PIXEL + channel_bytes(image) * (image->order == ORDER_BGRA && n < 3 ? 2 - n : n);
}
static uint32_t pixel_bytes(const object_t* image) { return channel_bytes(image) * channels(image); }
static int64_t clamped(int64_t value, int64_t least, int64_t most) { return value < least ? least : MIN(value, most); }
static int64_t extent(const object_t* image, uint32_t axis)
{
    return axis == 0 ? image->width : axis == 1 ? image->height : image->depth;
}
static bool has_pixel(const object_t* image, const int64_t* at)
{
    return (uint64_t)at[0] < image->width && (uint64_t)at[1] < image->height && (uint64_t)at[2] < image->depth;
}

static pointer_t pixel_at(pointer_t pointer, const int64_t* at)
{
    const object_t* image = object_of(pointer);
    return pointer + at[0] * pixel_bytes(image) + at[1] * image->row_pitch + at[2] * image->slice_pitch;
}

static void report_pixel(pointer_t pointer, const int64_t* at, bool writes, uint32_t site)
{
    const int64_t near[] = {at[0], clamped(at[1], -(1 << 20), 1 << 20), clamped(at[2], -(1 << 12), 1 << 12)};
    // The offset must stay within its bits.
    report_at(CAUSE_OUT_OF_BOUNDS, site, pixel_at(pointer, near), pixel_bytes(object_of(pointer)), writes);
}

// Kernels keep bits in images of halves, so a NaN keeps its payload, which the processor's conversions would change.
static channel_t widened(uint16_t half)
{
    if ((half & 0x7FFF) > 0x7C00)
        return (channel_t){.bits = (half & 0x8000u) << 16 | 0x7F800000 | (half & 0x3FFu) << 13};
    return (channel_t){.real = __builtin_bit_cast(_Float16, half)};
}

static uint16_t narrowed(channel_t channel)
{
    if (__builtin_isnan(channel.real) && channel.bits >> 13 & 0x3FF)
        return (channel.bits >> 16 & 0x8000) | 0x7C00 | (channel.bits >> 13 & 0x3FF);
    return __builtin_bit_cast(uint16_t, (_Float16)channel.real);
}

// Converts the colour in place, to or from halves in the low bits of its channels.
EXPORT void pitchspec_convert_colour(uint32_t to_halves)
{
    for (int n = 0; n < 4; ++n)
        COLOUR[n] = to_halves ? (channel_t){.bits = narrowed(COLOUR[n])} : widened(COLOUR[n].bits);
}

INLINE channel_t decoded(const object_t* image, const byte* stored)
{
    const uint32_t spare = 32 - 8 * channel_bytes(image);
    channel_t channel = {.bits = spare == 24 ? *stored : spare ? *(const uint16_t*)stored : *(const uint32_t*)stored};
    if (image->format >= HALF_FLOAT)
        return spare ? widened(channel.bits) : channel;
    if (is_signed(image))
        channel.integer = (int32_t)(channel.bits << spare) >> spare;
    if (is_normalized(image))
        channel.real = __builtin_fmaxf(-1, (float)channel.integer / greatest(image));
    return channel;
}

static void encode(const object_t* image, channel_t channel, byte* stored)
{
    const int64_t most = greatest(image), least = is_signed(image) ? -most - 1 : 0;
    int64_t value = type_of(image) == 'i' ? channel.integer : (int64_t)channel.bits;
    if (is_normalized(image))
        value = __builtin_isnan(channel.real) ? 0 : __builtin_rintf(MAX(-2, MIN(channel.real, 2)) * most);
    value = clamped(value, least, most);
    memcpy(stored, &value, channel_bytes(image));
    if (image->format == HALF_FLOAT)
        *(uint16_t*)stored = narrowed(channel);
}

// Beyond the image it gives the border colour.
static void fetch(channel_t* colour, pointer_t pointer, int64_t* at, uint32_t addressing, uint32_t site)
{
    const object_t* image = object_of(pointer);
    for (uint32_t axis = 0; axis < 3; ++axis)
        if (axis >= image->axes || (addressing != NONE && addressing != CLAMP))
            at[axis] = clamped(at[axis], 0, extent(image, axis) - 1);
    undefine(memset(PIXEL, 0, 16), 16, 0);
    if (has_pixel(image, at))
        read_into(PIXEL, pixel_at(pointer, at), pixel_bytes(image), access_at(site, 0));
    else if (addressing == NONE)
        report_pixel(pointer, at, false, site);
    for (uint32_t n = 0; n < 4; ++n)
        colour[n] = decoded(image, channel_in_pixel(image, n));
    if (RARELY(((uint64_t*)shadow_of(PIXEL))[0] | ((uint64_t*)shadow_of(PIXEL))[1]))
        for (uint32_t n = 0; n < 4; ++n) {
            const uint32_t origin = undefined_origin(channel_in_pixel(image, n), channel_bytes(image));
            if (origin)
                undefine((byte*)(COLOUR + n), sizeof *COLOUR, origin);
        }
    if (channels(image) < 4)
        colour[3] = type_of(image) == 'f' ? (channel_t){.real = 1} : (channel_t){.integer = 1};
}

// The running hook's first three arguments are coordinates.
static bool suits(pointer_t pointer, uint32_t type, bool writes, uint32_t site)
{
    for (unsigned place = 0; place < 3; ++place)
        require_defined(place, sizeof(int32_t), site);
    if (type_of(object_of(pointer)) != type)
        report_at(CAUSE_WRONG_IMAGE_FORMAT, site, pointer, 0, writes);
    return type_of(object_of(pointer)) == type;
}

// A read at whole coordinates. One with no sampler is given 0.
EXPORT void pitchspec_read_pixel(int32_t x, int32_t y, int32_t z, pointer_t pointer, uint32_t sampler, uint32_t type,
                                 uint32_t site)
{
    undefine(memset(COLOUR, 0, 16), 16, 0);
    if (sampler & (NORMALIZED | LINEAR) || (sampler & ADDRESSING) > CLAMP)
        report_at(CAUSE_WRONG_SAMPLER, site, pointer, 0, false);
    if (suits(pointer, type, false, site))
        fetch(COLOUR, pointer, (int64_t[]){x, y, z}, sampler & ADDRESSING, site);
}

static int64_t whole(float at) { return __builtin_floorf(__builtin_fminf(__builtin_fmaxf(at, -0x1p31f), 0x1p31f)); }

// The two pixels that a coordinate falls between, and the weight of the second.
static float neighbours(int64_t* two, float at, int64_t extent, uint32_t sampler)
{
    const uint32_t addressing = sampler & ADDRESSING;
    if (addressing == REPEAT)
        at -= __builtin_floorf(at);
    if (addressing == MIRRORED_REPEAT)
        at = __builtin_fabsf(at - 2 * __builtin_rintf(at / 2));
    at = at * (sampler & NORMALIZED ? extent : 1) - (sampler & LINEAR ? 0.5f : 0);
    two[0] = whole(at), two[1] = two[0] + 1;
    for (int n = 0; n < 2 && addressing == REPEAT; ++n)
        two[n] = (two[n] + extent) % extent;
    return sampler & LINEAR ? at - __builtin_floorf(at) : 0;
}

EXPORT void pitchspec_sample(float x, float y, float z, pointer_t pointer, uint32_t sampler, uint32_t type,
                             uint32_t site)
{
    const object_t* image = object_of(pointer);
    undefine(memset(COLOUR, 0, 16), 16, 0);
    if ((sampler & LINEAR && type != 'f') || ((sampler & ADDRESSING) > CLAMP && !(sampler & NORMALIZED)))
        report_at(CAUSE_WRONG_SAMPLER, site, pointer, 0, false);
    if (!suits(pointer, type, false, site))
        return;
    int64_t two[3][2] = {0};
    float second[3] = {0};
    for (uint32_t axis = 0; axis < 3; ++axis) {
        const float at = axis == 0 ? x : axis == 1 ? y : z;
        if (axis < image->axes)
            second[axis] = neighbours(two[axis], at, extent(image, axis), sampler);
        else
            two[axis][0] = whole(__builtin_rintf(at));
    }
    if (!(sampler & LINEAR))
        return fetch(COLOUR, pointer, (int64_t[]){two[0][0], two[1][0], two[2][0]}, sampler & ADDRESSING, site);
    for (int corner = 0; corner < 8; ++corner) {
        float weight = 1;
        int64_t at[3];
        channel_t colour[4];
        for (int axis = 0; axis < 3; ++axis)
            at[axis] = two[axis][corner >> axis & 1], weight *= corner >> axis & 1 ? second[axis] : 1 - second[axis];
        if (!weight)
            continue;
        fetch(colour, pointer, at, sampler & ADDRESSING, site);
        for (int n = 0; n < 4; ++n)
            COLOUR[n].real += weight * colour[n].real;
    }
}

EXPORT void pitchspec_write_pixel(int32_t x, int32_t y, int32_t z, pointer_t pointer, uint32_t type, uint32_t site)
{
    const object_t* image = object_of(pointer);
    const int64_t at[] = {x, y, z};
    if (!suits(pointer, type, true, site))
        return;
    if (!has_pixel(image, at))
        return report_pixel(pointer, at, true, site);
    for (uint32_t n = 0; n < channels(image); ++n) {
        encode(image, COLOUR[n], channel_in_pixel(image, n));
        undefine(channel_in_pixel(image, n), channel_bytes(image), undefined_origin((byte*)(COLOUR + n), sizeof *COLOUR));
    }
    write_from(pixel_at(pointer, at), PIXEL, pixel_bytes(image), access_at(site, 0));
}

// Its width, height, depth, channel type, channel order or number of layers.
EXPORT uint32_t pitchspec_image_property(pointer_t pointer, uint32_t which)
{
    const object_t* image = object_of(pointer);
    return which < 3 ? extent(image, which) : (uint32_t[]){image->format, image->order, extent(image, image->axes)}[which - 3];
}

// A block is bytes, with no conversion; `x` counts bytes, and word n lies in row y + n. cl_intel_subgroups checks
// its bounds properly only if a pixel has four bytes.
EXPORT void pitchspec_image_block(int32_t x, int32_t y, pointer_t pointer, uint32_t word, uint32_t count,
                                  uint32_t writes, uint32_t site)
{
    const object_t* image = object_of(pointer);
    const int64_t size = pixel_bytes(image);
    require_defined(0, sizeof x, site), require_defined(1, sizeof y, site);
    meet_for_block(pointer, (uint64_t)y << 32 | (uint32_t)x, word * count, writes, site);
    if (size > 4)
        report_at(CAUSE_BLOCK_OF_WIDE_PIXELS, site, pointer, 0, writes);
    if (writes && x % 4)
        report_at(CAUSE_MISALIGNED_BLOCK, site, pointer + x, word * count, writes);
    for (uint32_t at = 0; at < word * count; ++at) {
        const int64_t across = (int64_t)x + self->lane * word + at % word, row = (int64_t)y + at / word;
        const int64_t within = across & (size - 1), place[] = {(across - within) / size, row, 0};
        const int64_t edge[] = {clamped(place[0], 0, image->width - 1), clamped(row, 0, image->height - 1), 0};
        const pointer_t nearest = pixel_at(pointer, edge) + within;
        if (!writes)
            read_into((byte*)EXCHANGE + at, nearest, 1, access_at(site, 0));
        if (has_pixel(image, place) && writes)
            write_from(nearest, self->fiber->values + at, 1, access_at(site, 0));
        if (has_pixel(image, place) || size == 4)
            continue;
        if (writes)
            report_pixel(pointer, place, true, site);
        else
            undefine((byte*)EXCHANGE + at, 1, new_origin(CAUSE_BLOCK_BEYOND_IMAGE, site));
    }
}
