// Asks for the cache line of a global address. PoCL 3.1's own prefetch gains nothing, so on x86 its compiler's is used.
#ifdef __x86_64__
#define PREFETCH(pointer) __builtin_prefetch((const void*)(size_t)(pointer))
#else
#define PREFETCH(pointer) ((void)0)
#endif
