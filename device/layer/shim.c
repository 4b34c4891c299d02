// The part of the driver that a host loads. It passes each call on to Python as plain words: through a hook if that
// runs in the same process, and otherwise over a socket, by which Python also reaches the host's memory.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "entries.h"

#define EXPORT __attribute__((visibility("default")))

typedef uint64_t word;
typedef word function_t(word, word, word, word);
typedef struct {
    word action, subject, words[WORDS];
} message_t;

enum { PAGE = 4096 };

EXPORT word (*pitchspec_hook)(word entry, const word* words);

static void* allocate(size_t size) { return aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE); }
static void print(const char* text, size_t size) { fwrite(text, 1, size, stdout), fflush(stdout); }
static word is_mapped(word start, word size) { return !msync((void*)(start - start % PAGE), size + start % PAGE, MS_ASYNC); }

// A loader finds its way from an object to the driver by the object's first word.
static const void* const dispatch[ENTRY_COUNT];
static const void* const platform = dispatch;
static const void* const device = dispatch;
EXPORT const void* const pitchspec_addresses[] = {dispatch, &platform, &device, allocate, free, print, is_mapped};

// A process has one connection to its server, through which each thread passes an end of a socket of its own.
static int control = -1;
static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t line_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static int line_of(void* value) { return (int)(intptr_t)value - 1; }
static void close_line(void* value) { close(line_of(value)); }

static void start_afresh(void)
{
    close(control), close_line(pthread_getspecific(line_key));
    control = -1, control_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pthread_setspecific(line_key, NULL);
}

static void prepare(void) { pthread_key_create(&line_key, close_line), pthread_atfork(NULL, NULL, start_afresh); }

static void pass_to_server(int descriptor)
{
    if (control < 0) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        strncpy(address.sun_path, getenv(SOCKET_VARIABLE) ?: "", sizeof address.sun_path - 1);
        control = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        while (connect(control, (struct sockaddr*)&address, sizeof address) && errno == EINTR) {
        }
    }
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof descriptor)] = {0};
    struct iovec content = {(void*)pitchspec_addresses, sizeof pitchspec_addresses};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    *(struct cmsghdr*)room = (struct cmsghdr){CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA((struct cmsghdr*)room), &descriptor, sizeof descriptor);
    while (sendmsg(control, &message, MSG_NOSIGNAL) < 0 && errno == EINTR) {
    }
}

static int own_line(void)
{
    int ends[2];
    pthread_once(&once, prepare);
    if (!pthread_getspecific(line_key) && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        pthread_mutex_lock(&control_lock);
        pass_to_server(ends[1]);
        pthread_mutex_unlock(&control_lock);
        close(ends[1]);
        pthread_setspecific(line_key, (void*)(intptr_t)(ends[0] + 1));
    }
    return line_of(pthread_getspecific(line_key));
}

static int moved(int line, void* data, size_t size, int sends)
{
    while (size) {
        const ssize_t count = sends ? send(line, data, size, MSG_NOSIGNAL) : recv(line, data, size, MSG_WAITALL);
        if (count < 0 && errno == EFAULT)
            abort();  // The host gave a pointer to nothing, of which any driver would die.
        if (count == 0 || (count < 0 && errno != EINTR))
            return 0;
        if (count > 0)
            data = (char*)data + count, size -= count;
    }
    return 1;
}

static word ask_server(message_t message)
{
    const int line = own_line();
    int is_open = moved(line, &message, sizeof message, 1);
    while (is_open && moved(line, &message, sizeof message, 0)) {
        const word* words = message.words;
        if (message.action == ACTION_RETURN)
            return message.subject;
        if (message.action == ACTION_CALL) {
            message.subject = ((function_t*)message.subject)(words[0], words[1], words[2], words[3]);
            message.action = ACTION_RETURN;
            is_open = moved(line, &message, sizeof message, 1);
        } else
            is_open = moved(line, (void*)message.subject, words[0], message.action == ACTION_READ);
    }
    fputs("pitchspec: the stand-in GPU is lost: the run has ended, or " SOCKET_VARIABLE " was not passed on\n", stderr);
    abort();
}

static word forward(word entry, const word* words)
{
    const int error = errno;
    message_t message = {ACTION_CALL, entry, {0}};
    memcpy(message.words, words, sizeof message.words);
    const word result = pitchspec_hook ? pitchspec_hook(entry, words) : ask_server(message);
    errno = error;
    return result;
}

// On x86-64 each argument of the API takes one word, so the functions differ only in how many they have.
#define DEFINE(number, name, parameters, ...) \
    EXPORT word name parameters { return forward(number, (word[WORDS]){__VA_ARGS__}); }
#define ADDRESS(number, name, ...) name,
ENTRIES(DEFINE)
static const void* const dispatch[ENTRY_COUNT] = {ENTRIES(ADDRESS)};
