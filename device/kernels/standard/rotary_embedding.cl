// op: rotary_embedding
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

// Heads lie along f, tokens along y, and features along x.
#define FEATURE(x) INPUT0_LOAD(input, GET_DATA_INDEX(INPUT0, b, head, token, x))

KERNEL(rotary_embedding)(
    const __global INPUT0_TYPE* input,
    const __global INPUT1_TYPE* cosines,
    const __global INPUT2_TYPE* sines,
#if INPUT3_TERM
    const __global INPUT3_TYPE* positions,
#endif
    __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), token = get_global_id(1), pairs = ROTARY_EMBEDDING_DIM / 2;
    const int head = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
#if INPUT3_TERM
#define ANGLE(T) GET_DATA_INDEX(T, positions[b * OUTPUT_SIZE_Y + token], pair, 0, 0)
#else
#define ANGLE(T) GET_DATA_INDEX(T, b, token, pair, 0)
#endif
    float value = FEATURE(x);
    if (x < ROTARY_EMBEDDING_DIM) {
        const int pair = INTERLEAVED ? x / 2 : x % pairs, is_second = INTERLEAVED ? x % 2 : x / pairs;
        const int apart = INTERLEAVED ? 1 : pairs;
        const float partner = is_second ? FEATURE(x - apart) : -FEATURE(x + apart);
        value = value * INPUT1_LOAD(cosines, ANGLE(INPUT1)) + partner * INPUT2_LOAD(sines, ANGLE(INPUT2));
    }
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, head, token, x), value);
}
