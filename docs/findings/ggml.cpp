// Runs small graphs on ggml's OpenCL backend and on its CPU backend, and says where they differ. It needs ggml alone:
//   c++ ggml.cpp -I ggml/include -L build/bin -lggml -lggml-base -o findings && ./findings
#include <cmath>
#include <cstdio>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"

using Context = ggml_context*;
using Tensor = ggml_tensor*;

static Tensor f32(Context c, int x, int y = 1, int z = 1, int w = 1) { return ggml_new_tensor_4d(c, GGML_TYPE_F32, x, y, z, w); }

static Tensor affine(Context c, Tensor x, Tensor scale) { return ggml_add(c, ggml_mul(c, x, scale), ggml_dup_tensor(c, scale)); }

static const struct { const char* name; Tensor (*build)(Context); } CASES[] = {
    {"G1 sub", [](Context c) { return ggml_sub(c, f32(c, 8), f32(c, 4)); }},
    {"G1 div", [](Context c) { return ggml_div(c, f32(c, 8), f32(c, 4)); }},
    {"G2 group_norm", [](Context c) { return ggml_group_norm(c, f32(c, 2, 1, 3), 2, 1e-5f); }},
    {"G3 group_norm, mul, add", [](Context c) { return affine(c, ggml_group_norm(c, f32(c, 33), 1, 1e-5f), f32(c, 33)); }},
    {"G4 group_norm, mul, add", [](Context c) { return affine(c, ggml_group_norm(c, f32(c, 1, 1, 2), 1, 1e-5f), f32(c, 1)); }},
    {"G5 group_norm, mul, add", [](Context c) { return affine(c, ggml_group_norm(c, f32(c, 1, 2, 1, 2), 1, 1e-5f), f32(c, 1, 2, 1, 2)); }},
    {"G6 norm, mul, add", [](Context c) { return affine(c, ggml_norm(c, f32(c, 4), 1e-5f), f32(c, 2)); }},
    {"G6 rms_norm, mul", [](Context c) { return ggml_mul(c, ggml_rms_norm(c, f32(c, 4), 1e-5f), f32(c, 2)); }},
    {"G7 diag", [](Context c) { return ggml_diag(c, ggml_view_4d(c, f32(c, 3), 2, 1, 1, 1, 12, 12, 12, 0)); }},
    {"G8 mul_mat", [](Context c) {
        Tensor x = ggml_view_3d(c, f32(c, 32, 4, 2), 32, 3, 2, 128, 512, 0);
        return ggml_mul_mat(c, ggml_new_tensor_3d(c, GGML_TYPE_Q4_0, 32, 8, 2), x);
    }},
};

static std::vector<float> result_of(ggml_backend_t backend, Tensor (*build)(Context))
{
    Context c = ggml_init({1 << 22, nullptr, true});
    Tensor result = build(c);
    ggml_cgraph* graph = ggml_new_graph(c);
    ggml_build_forward_expand(graph, result);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(c, backend);
    ggml_backend_buffer_clear(buffer, 0);
    unsigned state = 1;
    for (Tensor t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t)) {
        if (t->op != GGML_OP_NONE)
            continue;
        std::vector<float> values(ggml_nelements(t));
        for (float& value : values)
            value = 1 + ((state = state * 1103515245 + 12345) >> 16) % 8;
        std::vector<char> bytes(ggml_nbytes(t));
        ggml_quantize_chunk(t->type, values.data(), bytes.data(), 0, ggml_nrows(t), t->ne[0], nullptr);
        ggml_backend_tensor_set(t, bytes.data(), 0, bytes.size());
    }
    ggml_backend_graph_compute(backend, graph);
    std::vector<float> values(ggml_nelements(result));
    ggml_backend_tensor_get(result, values.data(), 0, ggml_nbytes(result));
    ggml_backend_buffer_free(buffer);
    ggml_free(c);
    return values;
}

int main()
{
    ggml_backend_t gpu = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_GPU, nullptr);
    ggml_backend_t cpu = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr);
    int wrong = 0;
    for (const auto& each : CASES) {
        const std::vector<float> found = result_of(gpu, each.build), right = result_of(cpu, each.build);
        size_t n = 0;
        while (n < right.size() && std::fabs(found[n] - right[n]) <= 0.01f * (0.1f + std::fabs(right[n])))
            ++n;
        if (n == right.size())
            std::printf("%s: the backends agree\n", each.name);
        else
            ++wrong, std::printf("%s: element %zu is %g, and %g on the CPU\n", each.name, n, found[n], right[n]);
    }
    std::fflush(stdout);
    return wrong != 0;
}
