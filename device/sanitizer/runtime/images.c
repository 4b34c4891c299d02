// Images of one or two axes, with one, two or four channels of integers, halves or floats.
#include "runtime.h"

enum { NORMALIZED = 1, ADDRESSING = 0xE, LINEAR = 0x20 };  // The bits of a sampler, as in opencl-c-base.h.
enum { NONE = 0, CLAMP_TO_EDGE = 2, CLAMP = 4, REPEAT = 6, MIRRORED_REPEAT = 8 };
enum { SIGNED_INT8 = 0x10D7, UNSIGNED_INT8 = 0x10DA, HALF_FLOAT = 0x10DD };  // Each is followed by its wider forms.
enum { ORDER_R = 0x10B0, ORDER_RG = 0x10B2, ORDER_RGBA = 0x10B5 };

typedef union {
    float real;
    int32_t integer;
    uint32_t bits;
} channel_t;

#define COLOUR ((channel_t*)EXCHANGE)
#define PIXEL ((byte*)EXCHANGE + VALUE_BYTES)

static uint32_t type_of(const object_t* image)
{
    return image->format >= HALF_FLOAT ? 'f' : image->format >= UNSIGNED_INT8 ? 'u' : 'i';
}
static uint32_t channel_bytes(const object_t* image)
{
    return type_of(image) == 'f' ? 2 << (image->format - HALF_FLOAT) : 1 << (image->format - SIGNED_INT8) % 3;
}
static uint32_t pixel_bytes(const object_t* image) { return channel_bytes(image) * image->channels; }
static int64_t clamped(int64_t value, int64_t least, int64_t most) { return value < least ? least : MIN(value, most); }
static bool has_pixel(const object_t* image, int64_t x, int64_t y)
{
    return x >= 0 && x < image->width && y >= 0 && y < image->height;
}

static pointer_t pixel_at(pointer_t pointer, int64_t x, int64_t y)
{
    return pointer + (y * object_of(pointer)->width + x) * pixel_bytes(object_of(pointer));
}

static void report_pixel(pointer_t pointer, int64_t x, int64_t y, bool writes, uint32_t site)
{
    const int64_t far = 1 << 20;  // The offset must stay within its bits.
    report_at(CAUSE_OUT_OF_BOUNDS, site, pixel_at(pointer, x, clamped(y, -far, far)), pixel_bytes(object_of(pointer)),
              writes);
}

// Beyond the image it gives the border colour.
static void fetch(channel_t* colour, pointer_t pointer, int64_t x, int64_t y, uint32_t addressing, uint32_t site)
{
    const object_t* image = object_of(pointer);
    const uint32_t size = channel_bytes(image), type = type_of(image);
    if (addressing != NONE && addressing != CLAMP)
        x = clamped(x, 0, image->width - 1), y = clamped(y, 0, image->height - 1);
    undefine(memset(PIXEL, 0, 16), 16, 0);
    if (has_pixel(image, x, y))
        read_into(PIXEL, pixel_at(pointer, x, y), pixel_bytes(image), access_at(site, 0));
    else if (addressing == NONE)
        report_pixel(pointer, x, y, false, site);
    for (uint32_t n = 0; n < 4; ++n) {
        const uint32_t origin = undefined_origin(PIXEL + n * size, size), spare = 32 - 8 * size;
        colour[n].bits = 0;
        memcpy(colour + n, PIXEL + n * size, size);
        if (type == 'i')
            colour[n].integer = (int32_t)(colour[n].bits << spare) >> spare;
        if (image->format == HALF_FLOAT)
            colour[n].real = ((_Float16*)PIXEL)[n];
        if (origin)
            undefine((byte*)(COLOUR + n), sizeof *COLOUR, origin);
    }
    if (image->channels < 4)
        colour[3] = type == 'f' ? (channel_t){.real = 1} : (channel_t){.integer = 1};
}

static bool suits(pointer_t pointer, uint32_t type, bool writes, uint32_t site)
{
    if (type_of(object_of(pointer)) != type)
        report_at(CAUSE_WRONG_IMAGE_FORMAT, site, pointer, 0, writes);
    return type_of(object_of(pointer)) == type;
}

// A read at whole coordinates. One with no sampler is given 0.
EXPORT void pitchspec_read_pixel(int32_t x, int32_t y, pointer_t pointer, uint32_t sampler, uint32_t type,
                                 uint32_t site)
{
    require_defined(0, sizeof x, site), require_defined(1, sizeof y, site);
    undefine(memset(COLOUR, 0, 16), 16, 0);
    if (sampler & (NORMALIZED | LINEAR) || (sampler & ADDRESSING) > CLAMP)
        report_at(CAUSE_WRONG_SAMPLER, site, pointer, 0, false);
    if (suits(pointer, type, false, site))
        fetch(COLOUR, pointer, x, y, sampler & ADDRESSING, site);
}

// The two pixels that a coordinate falls between, and the weight of the second.
static float neighbours(int64_t* two, float at, int64_t extent, uint32_t sampler)
{
    const uint32_t addressing = sampler & ADDRESSING;
    if (addressing == REPEAT)
        at -= __builtin_floorf(at);
    if (addressing == MIRRORED_REPEAT)
        at = __builtin_fabsf(at - 2 * __builtin_rintf(at / 2));
    at = at * (sampler & NORMALIZED ? extent : 1) - (sampler & LINEAR ? 0.5f : 0);
    two[0] = __builtin_floorf(__builtin_fminf(__builtin_fmaxf(at, -0x1p31f), 0x1p31f)), two[1] = two[0] + 1;
    for (int n = 0; n < 2 && addressing == REPEAT; ++n)
        two[n] = (two[n] + extent) % extent;
    return sampler & LINEAR ? at - __builtin_floorf(at) : 0;
}

EXPORT void pitchspec_sample(float x, float y, pointer_t pointer, uint32_t sampler, uint32_t type, uint32_t site)
{
    const object_t* image = object_of(pointer);
    require_defined(0, sizeof x, site), require_defined(1, sizeof y, site);
    undefine(memset(COLOUR, 0, 16), 16, 0);
    if ((sampler & LINEAR && type != 'f') || ((sampler & ADDRESSING) > CLAMP && !(sampler & NORMALIZED)))
        report_at(CAUSE_WRONG_SAMPLER, site, pointer, 0, false);
    if (!suits(pointer, type, false, site))
        return;
    int64_t columns[2], rows[2];
    const float right = neighbours(columns, x, image->width, sampler),
                below = neighbours(rows, y, image->height, sampler);
    if (!(sampler & LINEAR))
        return fetch(COLOUR, pointer, columns[0], rows[0], sampler & ADDRESSING, site);
    for (int corner = 0; corner < 4; ++corner) {
        const float weight = (corner & 1 ? right : 1 - right) * (corner & 2 ? below : 1 - below);
        channel_t colour[4];
        if (!weight)
            continue;
        fetch(colour, pointer, columns[corner & 1], rows[corner / 2], sampler & ADDRESSING, site);
        for (int n = 0; n < 4; ++n)
            COLOUR[n].real += weight * colour[n].real;
    }
}

EXPORT void pitchspec_write_pixel(int32_t x, int32_t y, pointer_t pointer, uint32_t type, uint32_t site)
{
    const object_t* image = object_of(pointer);
    const uint32_t size = channel_bytes(image);
    require_defined(0, sizeof x, site), require_defined(1, sizeof y, site);
    if (!suits(pointer, type, true, site))
        return;
    if (!has_pixel(image, x, y))
        return report_pixel(pointer, x, y, true, site);
    for (uint32_t n = 0; n < image->channels; ++n) {
        const int64_t range = 1l << 8 * size;
        const int64_t saturated =
            type == 'i' ? clamped(COLOUR[n].integer, -range / 2, range / 2 - 1) : MIN(COLOUR[n].bits, range - 1);
        memcpy(PIXEL + n * size, &saturated, size);
        if (image->format == HALF_FLOAT)
            ((_Float16*)PIXEL)[n] = COLOUR[n].real;
        undefine(PIXEL + n * size, size, undefined_origin((byte*)(COLOUR + n), sizeof *COLOUR));
    }
    write_from(pixel_at(pointer, x, y), PIXEL, pixel_bytes(image), access_at(site, 0));
}

// Its width, height, channel type or channel order.
EXPORT uint32_t pitchspec_image_property(pointer_t pointer, uint32_t which)
{
    const object_t* image = object_of(pointer);
    const uint32_t order = image->channels == 1 ? ORDER_R : image->channels == 2 ? ORDER_RG : ORDER_RGBA;
    return (uint32_t[]){image->width, image->height, image->format, order}[which];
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
        const int64_t within = across & (size - 1), column = (across - within) / size;
        const pointer_t nearest =
            pixel_at(pointer, clamped(column, 0, image->width - 1), clamped(row, 0, image->height - 1)) + within;
        if (!writes)
            read_into((byte*)EXCHANGE + at, nearest, 1, access_at(site, 0));
        if (has_pixel(image, column, row) && writes)
            write_from(nearest, self->fiber->values + at, 1, access_at(site, 0));
        if (has_pixel(image, column, row) || size == 4)
            continue;
        if (writes)
            report_pixel(pointer, column, row, true, site);
        else
            undefine((byte*)EXCHANGE + at, 1, new_origin(CAUSE_BLOCK_BEYOND_IMAGE, site));
    }
}
