// op: attention
// global_size: OUTPUT_SIZE_X, OUTPUT_SIZE_Y, OUTPUT_FEATURE_NUM * OUTPUT_BATCH_NUM

// Heads lie along f, tokens along y, and features along x. One pass over the keys keeps a running softmax.
KERNEL(attention)(
    const __global INPUT0_TYPE* queries,
    const __global INPUT1_TYPE* keys,
    const __global INPUT2_TYPE* values,
#if INPUT3_TERM
    const __global INPUT3_TYPE* mask,
#endif
    __global OUTPUT_TYPE* output)
{
    const int x = get_global_id(0), query = get_global_id(1);
    const int head = get_global_id(2) % Q_NUM_HEADS, b = get_global_id(2) / Q_NUM_HEADS;
    const int shared = head / (Q_NUM_HEADS / KV_NUM_HEADS);
    float top = -INFINITY, total = 0, sum = 0;
    for (int key = 0; key < INPUT1_SIZE_Y && !(IS_CAUSAL && key > query); ++key) {
        float score = 0;
        for (int n = 0; n < INPUT0_SIZE_X; ++n)
            score += INPUT0_LOAD(queries, GET_DATA_INDEX(INPUT0, b, head, query, n))
                   * INPUT1_LOAD(keys, GET_DATA_INDEX(INPUT1, b, shared, key, n));
        score *= SCALE;
        if (SOFTCAP > 0)
            score = SOFTCAP * tanh(score / SOFTCAP);
#if INPUT3_TERM
        const float given = INPUT3_LOAD(mask, GET_DATA_INDEX_SAFE(INPUT3, b, head, query, key));
        score += INPUT3_IS_FP ? given : given != 0 ? 0 : -INFINITY;
#endif
        if (score == -INFINITY)
            continue;
        const float next = fmax(top, score), fade = exp(top - next), weight = exp(score - next);
        total = total * fade + weight;
        sum = sum * fade + weight * INPUT2_LOAD(values, GET_DATA_INDEX(INPUT2, b, shared, key, x));
        top = next;
    }
    // A query whose keys are all masked gives zeros.
    OUTPUT_STORE(output, GET_DATA_INDEX(OUTPUT, b, head, query, x), total == 0 ? 0 : sum / total);
}
