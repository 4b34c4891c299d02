// OpenCL's printf, which is C's with vectors. Each argument is a value of the exchange, widened to 64-bit components.
#include <stdio.h>

#include "runtime.h"

enum { MAX_PRINTED = 1 << 20, MAX_CONVERSION = 32 };

EXPORT char pitchspec_printed[MAX_PRINTED];
EXPORT uint32_t pitchspec_printed_count;

#define PRINT(...) \
    do { \
        const int room = MAX_PRINTED - pitchspec_printed_count; \
        const int length = snprintf(pitchspec_printed + pitchspec_printed_count, room, __VA_ARGS__); \
        pitchspec_printed_count += length < 0 ? 0 : MIN(length, room - 1); \
    } while (0)

// OpenCL takes only literals.
static const char* string_at(pointer_t pointer)
{
    const object_t* object = object_of(pointer);
    const uint64_t offset = offset_of(pointer);
    if (object->space != SPACE_CONSTANT_MEMORY || offset >= object->size)
        return "";
    const char* string = (const char*)object->data + offset;
    return memchr(string, 0, object->size - offset) ? string : "";
}

static void print_component(const char* flags, int length, char conversion, unsigned bits, uint64_t value)
{
    char format[MAX_CONVERSION + 4];
    snprintf(format, sizeof format, "%.*s%s%c", length, flags, strchr("diouxX", conversion) ? "l" : "", conversion);
    value = value << (64 - bits) >> (64 - bits);
    if (strchr("di", conversion))
        PRINT(format, (int64_t)(value << (64 - bits)) >> (64 - bits));
    else if (strchr("ouxXcp", conversion))
        PRINT(format, value);
    else if (conversion == 's')
        PRINT(format, string_at(value));
    else
        PRINT(format,
              (union {
                  uint64_t bits;
                  double real;
              }){value}
                  .real);
}

EXPORT int32_t pitchspec_printf(pointer_t format, uint32_t count)
{
    const uint64_t* values = (uint64_t*)EXCHANGE;
    for (const char* at = string_at(format); *at; ++at) {
        if (*at != '%' || at[1] == '%') {
            PRINT("%c", *at);
            at += *at == '%';
            continue;
        }
        const char* flags = at;
        const int length = 1 + strspn(at + 1, "-+ #.0123456789");
        at += length;
        const long components = *at == 'v' ? strtol(at + 1, (char**)&at, 10) : 1;
        const size_t modifier = strspn(at, "hl");
        const unsigned bits = !modifier ? 32 : *at == 'l' ? 64 : modifier == 1 ? 16 : at[1] == 'h' ? 8 : 32;
        at += modifier;
        if (!*at || !strchr("diouxXcpsaAeEfFgG", *at) || !count-- || components > 16 || length > MAX_CONVERSION)
            return -1;
        for (long n = 0; n < components; ++n) {
            PRINT("%s", n ? "," : "");
            print_component(flags, length, *at, strchr("diouxX", *at) ? bits : 64, values[n]);
        }
        values += VALUE_BYTES / sizeof *values;
    }
    return 0;
}
