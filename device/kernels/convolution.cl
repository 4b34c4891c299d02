// op: convolution
// like: convolution_gpu_bfyx_ref
// convention: cldnn
// accumulator: f32
// local_size: none
// features: input_offset output_size split depthwise per_output_bias activations post_ops

// The general convolution, on clDNN's reference grid: an output to a work-item, in any plain layouts.
// The local size is left to the runtime, since clDNN's may be longer on the third axis than NVIDIA allows.

#include "epilogue.h"

KERNEL(convolution)(
    const __global INPUT0_TYPE* input, __global OUTPUT_TYPE* output, const __global FILTER_TYPE* weights
    BIASES_PARAMETER, uint split_idx)
{
#ifdef OUTPUT_LAYOUT_YXFB
    const int b = get_global_id(0) % OUTPUT_BATCH_NUM, f = get_global_id(0) / OUTPUT_BATCH_NUM;
    const int x = get_global_id(1), y = get_global_id(2);
#else
    const int x = get_global_id(0), y = get_global_id(1);
    const int f = get_global_id(2) % OUTPUT_FEATURE_NUM, b = get_global_id(2) / OUTPUT_FEATURE_NUM;
#endif
    // A launch has one group or all of them, and the constants count its features only.
    const int launch = split_idx, groups = INPUT0_FEATURE_NUM / FILTER_IFM_NUM;
    const int first_input = launch * INPUT0_FEATURE_NUM + f / (OUTPUT_FEATURE_NUM / groups) * FILTER_IFM_NUM;
    // The weights and biases of groups lie end to end, unless a split gives each launch buffers of its own.
    const int earlier_parts = GROUPED ? launch : 0;
    const int filter = (earlier_parts + f / FILTER_OFM_NUM) * FILTER_LENGTH;

    float sum = BIAS_AT(earlier_parts + f / BIAS_FEATURE_NUM, b, f, y, x);
    for (int j = 0; j < FILTER_SIZE_Y; ++j)
        for (int k = 0; k < FILTER_SIZE_X; ++k) {
            const int row = y * STRIDE_SIZE_Y - PADDING_SIZE_Y + j * DILATION_SIZE_Y;
            const int column = x * STRIDE_SIZE_X - PADDING_SIZE_X + k * DILATION_SIZE_X;
            if (row < 0 || row >= INPUT0_SIZE_Y || column < 0 || column >= INPUT0_SIZE_X)
                continue;
            const int pixel = GET_DATA_INDEX(INPUT0, b, first_input, row, column);
            const int tap = filter + GET_FILTER_INDEX(FILTER, f % FILTER_OFM_NUM, 0, j, k);
            for (int i = 0; i < FILTER_IFM_NUM; ++i)
                sum += INPUT0_LOAD(input, pixel + i * INPUT0_FEATURE_PITCH)
                     * FILTER_LOAD(weights, tap + i * FILTER_IFM_PITCH);
        }
    finish(output, GET_DATA_INDEX(OUTPUT, b, launch * OUTPUT_FEATURE_NUM + f, y, x), sum);
}
