// op: convolution
// like: convolution_gpu_bfyx_1x1_opt
// convention: cldnn
// features: input_offset output_size per_output_bias activations post_ops

// The blocked 1x1 convolution. A work-group makes a block of pixels for 8 * OUT_BLOCK_DEPTH features. Its two
// sub-groups each sum over half of the input features, trade partial sums, and each finish half of the outputs.

#include "epilogue.h"

#define LANES 8
#define PIXELS (OUT_BLOCK_HEIGHT * OUT_BLOCK_WIDTH)
#define SHARE (OUT_BLOCK_DEPTH / 2)
// Lane l holds the features l, l + 8, l + 16 and so on of the block.
#define FEATURES MAKE_VECTOR_TYPE(float, OUT_BLOCK_DEPTH)
#define WITH_DEPTH(name) CAT(name, OUT_BLOCK_DEPTH)
#if OUT_BLOCK_DEPTH == 2
#define READ_FILTERS(words) as_float2(intel_sub_group_block_read2(words))
#elif OUT_BLOCK_DEPTH == 4
#define READ_FILTERS(words) as_float4(intel_sub_group_block_read4(words))
#else
#define READ_FILTERS(words) as_float8(intel_sub_group_block_read8(words))
#endif

__attribute__((intel_reqd_sub_group_size(LANES)))
KERNEL(convolution_1x1)(
    const __global float* input, __global float* output, const __global uint* weights BIASES_PARAMETER, uint split_idx)
{
    __local float traded[PIXELS * OUT_BLOCK_DEPTH * LANES];
    const int lane = get_sub_group_local_id(), side = get_sub_group_id();
    const int left = get_group_id(0) * OUT_BLOCK_WIDTH, top = get_group_id(1) * OUT_BLOCK_HEIGHT;
    const int slice = get_group_id(2) * LANES * OUT_BLOCK_DEPTH;
    const int first = slice % OUTPUT_FEATURE_NUM, b = slice / OUTPUT_FEATURE_NUM;
    // A spare lane loads nothing (K3), and neither does one past an input that is smaller than the output (K4).
    const bool has_column = lane < OUT_BLOCK_WIDTH && left + lane < INPUT0_SIZE_X;

    FEATURES sums[PIXELS];
    for (int p = 0; p < PIXELS; ++p)
        sums[p] = 0;
    // With an odd count the second sub-group's last step adds zeros (K1); it still takes part in the shuffles.
    const int steps = (FILTER_IFM_NUM + 1) / 2;
    for (int step = 0; step < steps; ++step) {
        const int i = side * steps + step;
        const FEATURES filters = READ_FILTERS(weights + FILTER_GET_INDEX(first, min(i, FILTER_IFM_NUM - 1), 0, 0));
        for (int row = 0; row < OUT_BLOCK_HEIGHT; ++row) {
            const bool loads = has_column && top + row < INPUT0_SIZE_Y && i < FILTER_IFM_NUM;
            const float own = loads ? input[GET_DATA_INDEX(INPUT0, b, i, top + row, left + lane)] : 0;
            for (int column = 0; column < OUT_BLOCK_WIDTH; ++column)
                sums[row * OUT_BLOCK_WIDTH + column] += intel_sub_group_shuffle(own, column) * filters;
        }
    }

    float partial[PIXELS * OUT_BLOCK_DEPTH];
    for (int p = 0; p < PIXELS; ++p) {
        WITH_DEPTH(vstore)(sums[p], p, partial);
        for (int j = (1 - side) * SHARE; j < (2 - side) * SHARE; ++j)
            traded[(p * OUT_BLOCK_DEPTH + j) * LANES + lane] = partial[p * OUT_BLOCK_DEPTH + j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int n = 0; n < SHARE * PIXELS; ++n) {
        const int j = side * SHARE + n / PIXELS, p = n % PIXELS, slot = p * OUT_BLOCK_DEPTH + j;
        const int f = first + j * LANES + lane, y = top + p / OUT_BLOCK_WIDTH, x = left + p % OUT_BLOCK_WIDTH;
        const float bias = BIAS_AT(0, b, f, y, x);  // It may be one for each output (K2).
        finish(output, GET_DATA_INDEX(OUTPUT, b, f, y, x), partial[slot] + traded[slot * LANES + lane] + bias);
    }
}
