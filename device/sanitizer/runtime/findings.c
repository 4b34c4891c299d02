// Keeps what a call did wrong, each thing once.
#include "runtime.h"

// Room is shared out by cause, so that a flood of one hides no other.
enum { MOST_OF_A_CAUSE = 8 };

EXPORT finding_t pitchspec_findings[MAX_FINDINGS];
EXPORT uint32_t pitchspec_finding_count;

void report(finding_t new)
{
    unsigned alike = 0;
    for (finding_t* old = pitchspec_findings; old < pitchspec_findings + pitchspec_finding_count; ++old) {
        if (old->cause != new.cause || old->writes != new.writes)
            continue;
        if (old->site == new.site && old->other_site == new.other_site && old->origin == new.origin
            && old->object == new.object)
            return;
        ++alike;
    }
    new.item = self->id;
    if (alike < MOST_OF_A_CAUSE && pitchspec_finding_count < MAX_FINDINGS)
        pitchspec_findings[pitchspec_finding_count++] = new;
}

void report_at(uint32_t cause, uint32_t site, pointer_t pointer, uint32_t size, bool writes)
{
    const uint32_t number = object_of(pointer) - (object_t*)grid.objects;
    report((finding_t){.cause = cause,
                       .site = site,
                       .object = number,
                       .offset = number ? offset_of(pointer) : 0,
                       .size = size,
                       .writes = writes});
}

// For an argument of the running hook that says where to go.
void require_defined(unsigned place, size_t size, uint32_t site)
{
    const uint32_t origin = undefined_argument(place, size);
    if (RARELY(origin))
        report((finding_t){.cause = USE_ADDRESS, .site = site, .origin = origin});
}

EXPORT void __msan_warning_with_origin(uint32_t origin)
{
    report((finding_t){.cause = USE_BRANCH, .site = *(uint32_t*)BRANCH, .origin = origin});
}
