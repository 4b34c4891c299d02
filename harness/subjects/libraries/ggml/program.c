/* One graph on ggml's OpenCL backend and on its CPU backend, written by pitchspec. It needs only ggml:
 *
 *     cc case.c -I ggml/include -L build/bin -lggml -lggml-base -lggml-cpu -lggml-opencl -lm -o case
 *
 * Exit status: 0 the two agree, 1 they differ, 2 it could not run.
 * A stray read or a race may leave the values right. `pitchspec sanitize -- ./case` shows those, with no GPU.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "ggml-opencl.h"
#include "ggml.h"

static void need(int condition, const char *what)
{
    if (!condition)
        fprintf(stderr, "could not %s\n", what), exit(2);
}

/* Each tensor lies at an offset of its own, in a buffer of its own. The blocks of a cache are not converted as weights are. */
static void place(ggml_backend_t backend, struct ggml_context *ctx, struct ggml_tensor *tensor, int number, int is_cache, const char *bytes)
{
    const size_t offset = number * ggml_backend_get_alignment(backend);
    const size_t size = ggml_backend_buft_get_alloc_size(ggml_backend_get_default_buffer_type(backend), tensor);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_buffer(backend, GGML_PAD(offset + size + !size, ggml_backend_get_alignment(backend)));
    need(buffer != NULL, "allocate a buffer");
    ggml_backend_tensor_alloc(buffer, tensor, (char *)ggml_backend_buffer_get_base(buffer) + offset);
    struct ggml_tensor *target = is_cache ? ggml_new_tensor_1d(ctx, GGML_TYPE_I8, ggml_nbytes(tensor)) : tensor;
    if (is_cache)
        ggml_backend_tensor_alloc(buffer, target, tensor->data);
    bytes = bytes ? bytes : calloc(ggml_nbytes(tensor) + 1, 1);
    need(bytes != NULL, "allocate zeros");
    ggml_backend_tensor_set(target, bytes, 0, ggml_nbytes(tensor));
}

static double number_at(const char *at, int64_t place_in_block, enum ggml_type type)
{
    float block[256];
    if (ggml_is_quantized(type) || type == GGML_TYPE_BF16)
        return ggml_get_type_traits(type)->to_float(at, block, ggml_blck_size(type)), block[place_in_block];
    switch (type) {
    case GGML_TYPE_F32: return *(const float *)at;
    case GGML_TYPE_F16: return ggml_fp16_to_fp32(*(const ggml_fp16_t *)at);
    case GGML_TYPE_I64: return *(const int64_t *)at;
    case GGML_TYPE_I32: return *(const int32_t *)at;
    case GGML_TYPE_I16: return *(const int16_t *)at;
    default: return *(const int8_t *)at;
    }
}

static int order(const void *a, const void *b) { return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b); }

static double *values_of(struct ggml_tensor *result)
{
    struct ggml_tensor *whole = result->view_src ? result->view_src : result;
    char *bytes = malloc(ggml_nbytes(whole) + 1);
    double *values = malloc((ggml_nelements(result) + 1) * sizeof *values);
    ggml_backend_tensor_get(whole, bytes, 0, ggml_nbytes(whole));
    for (int64_t n = 0; n < ggml_nelements(result); n++) {
        size_t at = result->view_offs;
        for (int64_t axis = 0, rest = n; axis < 4; rest /= result->ne[axis++])
            at += rest % result->ne[axis] / (axis ? 1 : ggml_blck_size(result->type)) * result->nb[axis];
        values[n] = number_at(bytes + at, n % ggml_blck_size(result->type), result->type);
    }
    for (int64_t row = 0; !strcmp(ggml_op_desc(result), "TOP_K") && row < ggml_nrows(result); row++)
        qsort(values + row * result->ne[0], result->ne[0], sizeof *values, order); /* Their order is open. */
    return values;
}

static struct ggml_tensor *computed(ggml_backend_t backend)
{
    need(backend != NULL, "start a backend");
    struct ggml_context *ctx = ggml_init((struct ggml_init_params){1 << 24, NULL, true});
    $calls

    struct ggml_cgraph *graph = ggml_new_graph(ctx);
    $places
    ggml_new_tensor_1d(ctx, GGML_TYPE_I8, 1); /* With nothing left to allocate, views would not be set up. */
    ggml_backend_alloc_ctx_tensors(ctx, backend);
    need(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS, "compute the graph");
    return $result;
}

int main(void)
{
    ggml_backend_reg_t opencl = ggml_backend_opencl_reg();
    need(ggml_backend_reg_dev_count(opencl) > 0, "find a GPU that the OpenCL backend takes");
    struct ggml_tensor *result = computed(ggml_backend_dev_init(ggml_backend_reg_dev_get(opencl, 0), NULL));
    const double *found = values_of(result), *expected = values_of(computed(ggml_backend_cpu_init()));
    double greatest = 0;
    long wrong = 0;
    for (int64_t n = 0; n < ggml_nelements(result); n++)
        greatest = isfinite(expected[n]) ? fmax(greatest, fabs(expected[n])) : greatest;
    /* The CPU backend rounds too: in a quantised product, to eight bits. */
    const double room = result->type == GGML_TYPE_F32 || result->type == GGML_TYPE_F16 ? greatest / 50 : 0;
    for (int64_t n = 0; n < ggml_nelements(result); n++) {
        const int agree = found[n] == expected[n] || fabs(found[n] - expected[n]) <= room || (isnan(found[n]) && isnan(expected[n]));
        if (!agree && wrong++ < 8)
            printf("element %ld: CPU %g, OpenCL %g\n", (long)n, expected[n], found[n]);
    }
    wrong ? printf("WRONG: %ld elements\n", wrong) : printf("RIGHT\n");
    return wrong > 0;
}
