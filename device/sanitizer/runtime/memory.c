// Turns a kernel's pointers into real addresses, checking each access on the way.
#include "runtime.h"

EXPORT uint64_t __msan_param_tls[100], __msan_retval_tls[100], __msan_va_arg_tls[100], __msan_va_arg_overflow_size_tls;
EXPORT uint32_t __msan_param_origin_tls[200], __msan_retval_origin_tls, __msan_va_arg_origin_tls[200];
EXPORT uint32_t pitchspec_stored_undefined;
EXPORT void __msan_init(void) {}  // Each program calls it as it is loaded.

// An access outside its object goes here instead.
#define NOWHERE ((byte*)EXCHANGE + MAX_VALUES * VALUE_BYTES)

// The write that a kernel is making to shared memory, between the hook before it and the one after.
static struct {
    byte* data;
    bool was_defined;
    byte before[VALUE_BYTES];
} writing;

// Most values are a few bytes, for which a call of the C library would take longer than the work.
typedef uint32_t __attribute__((aligned(1))) word_t;

INLINE void copy_bytes(byte* to, const byte* from, size_t size)
{
    if (size == sizeof(word_t))
        *(word_t*)to = *(const word_t*)from;
    else if (size == 8)
        memmove(to, from, 8);
    else if (size == 16)
        memmove(to, from, 16);
    else
        memmove(to, from, size);
}

INLINE bool same_bytes(const byte* one, const byte* other, size_t size)
{
    size_t at = 0;
    while (at + sizeof(word_t) <= size && *(const word_t*)(one + at) == *(const word_t*)(other + at))
        at += sizeof(word_t);
    while (at < size && one[at] == other[at])
        ++at;
    return at == size;
}

void undefine(byte* data, size_t size, uint32_t origin)
{
    memset(shadow_of(data), origin ? 0xFF : 0, size);
    for (uint32_t* word = origin_of(data); origin && size && word <= origin_of(data + size - 1); ++word)
        *word = origin;
}

uint32_t undefined_origin(const byte* data, size_t size)
{
    static const byte defined[VALUE_BYTES];
    if (size <= VALUE_BYTES && same_bytes(shadow_of(data), defined, size))
        return 0;
    for (size_t at = 0; at < size; ++at)
        if (RARELY(shadow_of(data)[at]))
            return *origin_of(data + at);
    return 0;
}

void transfer(byte* to, const byte* from, size_t size)
{
    if (RARELY(undefined_origin(from, size)))
        for (size_t at = 0; at < size; ++at)
            if (shadow_of(from)[at])
                *origin_of(to + at) = *origin_of(from + at);
    copy_bytes(to, from, size);
    copy_bytes(shadow_of(to), shadow_of(from), size);
}

// A sparse buffer is filled a page at a time, as it is reached.
static void fill_pages(const object_t* object, size_t offset, size_t size)
{
    for (size_t page = offset / PAGE_BYTES; page <= (offset + size - 1) / PAGE_BYTES; ++page)
        if (!((byte*)object->filled)[page]) {
            ((byte*)object->filled)[page] = 1;
            memset((byte*)object->data + page * PAGE_BYTES, object->fill, PAGE_BYTES);
        }
}

static void undefine_local(object_t* object)
{
    object->unset_at = group.began;
    memset((byte*)object->data, 0, object->size);
    undefine((byte*)object->data, object->size, new_origin(CAUSE_UNINITIALISED, object->site));
}

// The real address of these bytes, or null unless all of them are inside the object.
INLINE byte* inside(object_t* object, pointer_t pointer, size_t size)
{
    const uint64_t offset = offset_of(pointer);
    if (RARELY(offset > object->size || size > object->size - offset))
        return NULL;
    if (object->space == SPACE_PRIVATE_MEMORY)
        return self->fiber->private_memory + object->data + offset;
    if (RARELY(object->filled))
        fill_pages(object, offset, size);
    if (RARELY(object->space == SPACE_LOCAL_MEMORY && object->unset_at != group.began))
        undefine_local(object);
    return (byte*)object->data + offset;
}

INLINE byte* checked(object_t* object, pointer_t pointer, size_t size, uint32_t site, bool writes)
{
    byte* data = inside(object, pointer, size);
    spend(1);
    if (RARELY(!data || (writes ? object->read_only : object->write_only))) {
        const uint32_t cause = !data ? CAUSE_OUT_OF_BOUNDS : writes ? CAUSE_READ_ONLY : CAUSE_WRITE_ONLY;
        report_at(cause, site, pointer, size, writes);
        if (!data || object->space == SPACE_CONSTANT_MEMORY)
            return NULL;
    }
    if (writes && (object->space == SPACE_GLOBAL_MEMORY || object->space == SPACE_IMAGE_MEMORY))
        save_pages(data, size);
    return data;
}

INLINE void widen(uint64_t* from, uint64_t* to, uint64_t offset, size_t size)
{
    *from = *to ? MIN(*from, offset) : offset, *to = MAX(*to, offset + size);
}

static void trace(object_t* object, uint64_t offset, size_t size, byte mark)
{
    if (mark == TRACE_READ)
        widen(&object->read_from, &object->read_to, offset, size);
    for (size_t at = 0; at < size; ++at)
        ((byte*)object->trace)[offset + at] |= mark;
}

// Reads of a buffer that nothing writes cannot race, and most buffers are such. They are watched from the first write.
INLINE void note_read(object_t* object, pointer_t pointer, size_t size, access_t access)
{
    object->was_read = true;
    if (RARELY(object->trace))
        trace(object, offset_of(pointer), size, TRACE_READ);
    if (object->watched)
        watch(object, pointer, size, access);
    else
        object->is_quick = !(object->filled || object->trace || object->write_only);
}

static void note_write(object_t* object, pointer_t pointer, const byte* data, size_t size, access_t access)
{
    if (RARELY(!object->watched)) {
        object->watched = true, object->is_quick = false;
        if (object->was_read)
            stop(STATUS_AGAIN);
    }
    watch(object, pointer, size, access);
    if (object->space == SPACE_LOCAL_MEMORY)
        return;
    widen(&object->written_from, &object->written_to, offset_of(pointer), size);
    if (RARELY(object->trace))
        trace(object, offset_of(pointer), size, TRACE_WRITTEN);
    if (!undefined_origin(data, size))
        return;
    // It may yet be overwritten, or be used by another program, whose sites have the same numbers.
    for (uint32_t* word = origin_of(data); word <= origin_of(data + size - 1); ++word)
        if (!(*word >> (SITE_BITS + CAUSE_BITS)))
            *word |= grid.program << (SITE_BITS + CAUSE_BITS);
    pitchspec_stored_undefined = true;
    report((finding_t){.cause = USE_RESULT,
                       .site = access.site,
                       .origin = undefined_origin(data, size),
                       .object = pointer >> OFFSET_BITS,
                       .offset = offset_of(pointer),
                       .size = size,
                       .writes = true,
                       .in_aggregate = !!(access.flags & AGGREGATE)});
}

// What lies inside the object is kept, so that an over-read whose excess is unused spoils no result.
static byte* salvage(byte* to, pointer_t from, size_t size)
{
    memset(to, 0, size);
    undefine(to, size, 0);
    for (size_t at = 0; at < size; ++at) {
        const byte* data = inside(object_of(from), from + at, 1);
        if (data)
            transfer(to + at, data, 1);
    }
    return to;
}

void read_into(byte* to, pointer_t from, size_t size, access_t access)
{
    object_t* object = object_of(from);
    const byte* data = checked(object, from, size, access.site, false);
    if (!data) {
        salvage(to, from, size);
        return;
    }
    note_read(object, from, size, access);
    transfer(to, data, size);
}

void write_from(pointer_t to, const byte* from, size_t size, access_t access)
{
    object_t* object = object_of(to);
    byte* data = checked(object, to, size, access.site, true);
    if (!data)
        return;
    const bool same = !(access.flags & ATOMIC) && same_bytes(data, from, size) && !undefined_origin(data, size);
    access.flags |= WRITES | (same ? SAME_VALUE : 0);
    transfer(data, from, size);
    if (object->space != SPACE_PRIVATE_MEMORY)
        note_write(object, to, data, size, access);
}

// A kernel describes an access in one word: the size above; then a flag, the alignment less one, and the site.
INLINE uint32_t site_in(uint64_t description) { return description & ((1 << SITE_BITS) - 1); }
INLINE uint32_t size_in(uint64_t description) { return description >> 32; }

INLINE void check_pointer(pointer_t pointer, uint64_t description, bool writes)
{
    if (RARELY(__msan_param_tls[0]))
        require_defined(0, sizeof pointer, site_in(description));
    if (RARELY(pointer & (description >> SITE_BITS & 0xFF)))
        report_at(CAUSE_MISALIGNED, site_in(description), pointer, size_in(description), writes);
    if (RARELY(object_of(pointer)->in_lock_step)) {  // It waits for the lanes that have not come as far.
        meet((meeting_t){.collective = COLLECTIVE_ACCESS, .site = site_in(description), .party = PARTY_ACTIVE_LANES});
        set_result_origin(0);
    }
}

// For a vector of which only some components are read or written. Each of those has a hook of its own.
EXPORT byte* pitchspec_locate(pointer_t pointer, uint64_t description, uint32_t writes)
{
    check_pointer(pointer, description, writes);
    byte* data = checked(object_of(pointer), pointer, size_in(description), site_in(description), writes);
    return data ? data : salvage(NOWHERE, pointer, size_in(description));
}

EXPORT void pitchspec_read_component(pointer_t pointer, uint64_t description)
{
    if (inside(object_of(pointer), pointer, size_in(description)))
        note_read(object_of(pointer), pointer, size_in(description), access_at(site_in(description), 0));
}

__attribute__((noinline)) static byte* read_with_care(pointer_t pointer, uint64_t description)
{
    const uint32_t size = size_in(description), site = site_in(description);
    object_t* object = object_of(pointer);
    check_pointer(pointer, description, false);
    byte* data = checked(object, pointer, size, site, false);
    if (RARELY(!data))
        return salvage(NOWHERE, pointer, size);
    note_read(object, pointer, size, access_at(site, description & MAY_BE_STALE ? STALE : 0));
    return data;
}

__attribute__((noinline)) static byte* write_with_care(pointer_t pointer, uint64_t description)
{
    const uint32_t size = size_in(description);
    object_t* object = object_of(pointer);
    check_pointer(pointer, description, true);
    byte* data = checked(object, pointer, size, site_in(description), true);
    writing.data = object->space == SPACE_PRIVATE_MEMORY ? NULL : data;
    if (writing.data) {
        copy_bytes(writing.before, data, size);
        writing.was_defined = !undefined_origin(data, size);
    }
    return data ? data : NOWHERE;
}

// Most accesses break no rule and cannot race. They are dealt with here, with no further call.
INLINE bool is_plain(const object_t* object, pointer_t pointer, uint64_t description)
{
    const uint64_t offset = offset_of(pointer);
    const bool is_odd = __msan_param_tls[0] | (pointer & (description >> SITE_BITS & 0xFF));
    return !is_odd && offset < object->size && offset + size_in(description) <= object->size && work_left;
}

EXPORT byte* pitchspec_read(pointer_t pointer, uint64_t description)
{
    const object_t* object = object_of(pointer);
    if (RARELY(!is_plain(object, pointer, description)) || !object->is_quick)
        return read_with_care(pointer, description);
    --work_left;
    byte* data =
        object->space == SPACE_PRIVATE_MEMORY ? self->fiber->private_memory + object->data : (byte*)object->data;
    return data + offset_of(pointer);
}

EXPORT byte* pitchspec_write(pointer_t pointer, uint64_t description)
{
    const object_t* object = object_of(pointer);
    if (object->space != SPACE_PRIVATE_MEMORY || RARELY(!is_plain(object, pointer, description)))
        return write_with_care(pointer, description);
    --work_left, writing.data = NULL;
    return self->fiber->private_memory + object->data + offset_of(pointer);
}

EXPORT void pitchspec_written(pointer_t pointer, uint64_t description)
{
    const uint32_t size = size_in(description);
    if (!writing.data)
        return;
    const uint32_t flags =
        WRITES | (writing.was_defined && same_bytes(writing.before, writing.data, size) ? SAME_VALUE : 0);
    note_write(object_of(pointer), pointer, writing.data, size, access_at(site_in(description), flags));
}

EXPORT void pitchspec_copy(pointer_t to, pointer_t from, uint64_t size, uint32_t site)
{
    byte* chunk = (byte*)EXCHANGE;
    require_defined(0, sizeof to, site);
    require_defined(1, sizeof from, site);
    for (size_t at = 0; at < size; at += VALUE_BYTES) {
        read_into(chunk, from + at, MIN(VALUE_BYTES, size - at), access_at(site, 0));
        write_from(to + at, chunk, MIN(VALUE_BYTES, size - at), access_at(site, AGGREGATE));
    }
}

EXPORT void pitchspec_fill(pointer_t to, uint32_t value, uint64_t size, uint32_t site)
{
    byte* chunk = memset((byte*)EXCHANGE, value, VALUE_BYTES);
    require_defined(0, sizeof to, site);
    undefine(chunk, VALUE_BYTES, 0);
    for (size_t at = 0; at < size; at += VALUE_BYTES)
        write_from(to + at, chunk, MIN(VALUE_BYTES, size - at), access_at(site, 0));
}

// A private variable comes into being.
EXPORT void pitchspec_declare(pointer_t pointer, uint32_t site)
{
    const object_t* object = object_of(pointer);
    byte* data = memset(self->fiber->private_memory + object->data, 0, object->size);
    undefine(data, object->size, new_origin(CAUSE_UNINITIALISED, site));
}

// Of a vector, or of an array that is only part of its object.
EXPORT uint64_t pitchspec_subscript(uint64_t index, uint64_t count, pointer_t pointer, uint32_t site)
{
    require_defined(0, sizeof index, site);
    if (RARELY(index >= count))
        report_at(CAUSE_BEYOND_ARRAY, site, pointer, 0, false);
    return index < count ? index : 0;
}

EXPORT uint32_t pitchspec_space(pointer_t pointer) { return object_of(pointer)->space; }
