// A layer for the ICD loader. Contexts, queues, events and transfers stay the runtime's. A program is only its text,
// and a kernel only its arguments: hooks.py is given each launch, and has the same structs.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 128, MOST_ANSWERS = 64, PAGE = 4096, POISON = 0xFF };

typedef struct { size_t size; void *value, *memory; size_t memory_size; } argument_t;
typedef struct { atomic_int users; cl_context context; char *text, *options; } program_t;
typedef struct { atomic_int users; program_t* program; char* name; cl_uint count; argument_t given[MOST_ARGUMENTS]; } kernel_t;

struct {
    int (*accepts)(const char* text, const char* options);
    const char* (*kernel_names)(const char* text, const char* options);
    void (*created)(const char* text, const char* name);
    void (*launch)(const char* text, const char* options, const char* name, cl_uint count, const argument_t* arguments,
                   cl_uint axes, const size_t* offset, const size_t* global_size, const size_t* local_size);
} pitchspec_hooks;

// What the stand-in says of itself and of its kernels, in place of the runtime.
struct { size_t query, size; const void* value; } pitchspec_answers[MOST_ANSWERS];

static const cl_icd_dispatch* next;
static cl_icd_dispatch ours;

static cl_int answer(const void* value, size_t size, size_t room, void* out, size_t* size_out)
{
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out)
        memcpy(out, value, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

#define QUERY cl_uint query, size_t room, void* out, size_t* size_out
#define ANSWER(T, value) answer(&(T){value}, sizeof(T), room, out, size_out)
#define ANSWER_TEXT(text) answer(text, strlen(text) + 1, room, out, size_out)

static cl_int stand_in(QUERY)
{
    for (int n = 0; n < MOST_ANSWERS && pitchspec_answers[n].value; ++n)
        if (pitchspec_answers[n].query == query)
            return answer(pitchspec_answers[n].value, pitchspec_answers[n].size, room, out, size_out);
    return CL_INVALID_OPERATION;
}

static void* made(void* object, cl_int status, cl_int* error)
{
    if (error)
        *error = status;
    return object;
}

// Devices

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* out, cl_uint* count)
{
    return next->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, out, count);
}

static cl_int device_info(cl_device_id device, QUERY)
{
    const cl_int status = stand_in(query, room, out, size_out);
    return status == CL_INVALID_OPERATION ? next->clGetDeviceInfo(device, query, room, out, size_out) : status;
}

// Buffers lie in memory of ours, which starts as poison. Those alive are listed, to tell one from a number.

static void* buffers;
static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER;

static int by_address(const void* a, const void* b) { return (a > b) - (a < b); }

static void forget(cl_mem buffer, void* memory)
{
    pthread_mutex_lock(&buffers_lock);
    tdelete(buffer, &buffers, by_address);
    pthread_mutex_unlock(&buffers_lock);
    free(memory);
}

static cl_mem listed(cl_mem buffer, void* memory)
{
    if (!buffer)
        return free(memory), NULL;
    pthread_mutex_lock(&buffers_lock);
    tsearch(buffer, &buffers, by_address);
    pthread_mutex_unlock(&buffers_lock);
    next->clSetMemObjectDestructorCallback(buffer, forget, memory);
    return buffer;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* content, cl_int* error)
{
    void* memory = NULL;
    if (!(flags & CL_MEM_USE_HOST_PTR)) {
        if (posix_memalign(&memory, PAGE, size))
            return made(NULL, CL_MEM_OBJECT_ALLOCATION_FAILURE, error);
        content = content ? memcpy(memory, content, size) : memset(memory, POISON, size);
        flags = (flags & ~(CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR)) | CL_MEM_USE_HOST_PTR;
    }
    return listed(next->clCreateBuffer(context, flags, size, content, error), memory);
}

static cl_mem create_buffer_with_properties(
    cl_context context, const cl_mem_properties* properties, cl_mem_flags flags, size_t size, void* content, cl_int* error)
{
    if (properties && *properties)
        return made(NULL, CL_INVALID_PROPERTY, error);
    return create_buffer(context, flags, size, content, error);
}

static cl_mem create_part(cl_mem whole, cl_mem_flags flags, cl_buffer_create_type type, const void* region, cl_int* error)
{
    return listed(next->clCreateSubBuffer(whole, flags, type, region, error), NULL);
}

// As on a GPU, a kernel may go on from a sub-buffer to the end of the whole.
static void find_memory(argument_t* argument)
{
    argument->memory = NULL;
    if (!argument->value || argument->size != sizeof(cl_mem))
        return;
    cl_mem buffer = *(cl_mem*)argument->value, whole;
    size_t offset;
    pthread_mutex_lock(&buffers_lock);
    const int is_buffer = tfind(buffer, &buffers, by_address) != NULL;
    pthread_mutex_unlock(&buffers_lock);
    if (!is_buffer)
        return;
    next->clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);
    next->clGetMemObjectInfo(buffer, CL_MEM_OFFSET, sizeof offset, &offset, NULL);
    next->clGetMemObjectInfo(whole ? whole : buffer, CL_MEM_HOST_PTR, sizeof(void*), &argument->memory, NULL);
    next->clGetMemObjectInfo(whole ? whole : buffer, CL_MEM_SIZE, sizeof(size_t), &argument->memory_size, NULL);
    argument->memory = (char*)argument->memory + offset;
    argument->memory_size -= offset;
}

// Programs. A binary is the options and then the text, each ending in a zero.

static cl_program new_program(cl_context context, char* text, char* options, cl_int* error)
{
    program_t* program = malloc(sizeof *program);
    *program = (program_t){1, context, text, options};
    return made(program, CL_SUCCESS, error);
}

static cl_program from_source(cl_context context, cl_uint count, const char** parts, const size_t* sizes, cl_int* error)
{
    char* text = calloc(1, 1);
    for (cl_uint n = 0; n < count; ++n) {
        const size_t size = sizes && sizes[n] ? sizes[n] : strlen(parts[n]);
        text = strncat(realloc(text, strlen(text) + size + 1), parts[n], size);
    }
    return new_program(context, text, NULL, error);
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id* devices, const size_t* sizes,
                              const unsigned char** binaries, cl_int* statuses, cl_int* error)
{
    const char *options = (const char*)binaries[0], *end = memchr(options, 0, sizes[0]);
    const int is_ours = end && end + 1 < options + sizes[0] && memchr(end + 1, 0, options + sizes[0] - end - 1) == options + sizes[0] - 1;
    if (statuses)
        *statuses = is_ours ? CL_SUCCESS : CL_INVALID_BINARY;
    return is_ours ? new_program(context, strdup(end + 1), strdup(options), error) : made(NULL, CL_INVALID_BINARY, error);
}

static cl_int build(program_t* program, cl_uint count, const cl_device_id* devices, const char* options,
                    void (*notify)(program_t*, void*), void* data)
{
    if (!program->options)
        program->options = strdup(options ? options : "");
    const int accepted = pitchspec_hooks.accepts(program->text, program->options);
    if (notify)
        notify(program, data);
    return accepted ? CL_SUCCESS : CL_BUILD_PROGRAM_FAILURE;
}

static cl_int program_info(program_t* program, QUERY)
{
    const char* options = program->options ? program->options : "";
    switch (query) {
    case CL_PROGRAM_CONTEXT: return ANSWER(cl_context, program->context);
    case CL_PROGRAM_NUM_DEVICES: return ANSWER(cl_uint, 1);
    case CL_PROGRAM_DEVICES: return next->clGetContextInfo(program->context, CL_CONTEXT_DEVICES, room, out, size_out);
    case CL_PROGRAM_SOURCE: return ANSWER_TEXT(program->text);
    case CL_PROGRAM_KERNEL_NAMES: {
        const char* names = pitchspec_hooks.kernel_names(program->text, options);
        return ANSWER_TEXT(names);
    }
    case CL_PROGRAM_BINARY_SIZES: return ANSWER(size_t, strlen(options) + strlen(program->text) + 2);
    case CL_PROGRAM_BINARIES:
        if (out && *(char**)out)
            strcpy(stpcpy(*(char**)out, options) + 1, program->text);
        return answer(NULL, sizeof(char*), room, NULL, size_out);
    case CL_PROGRAM_BUILD_STATUS: return ANSWER(cl_build_status, program->options ? CL_BUILD_SUCCESS : CL_BUILD_NONE);
    case CL_PROGRAM_BUILD_OPTIONS: return ANSWER_TEXT(options);
    case CL_PROGRAM_BUILD_LOG: return ANSWER_TEXT("");
    default: return CL_INVALID_VALUE;
    }
}

static cl_int build_info(program_t* program, cl_device_id device, QUERY)
{
    return program_info(program, query, room, out, size_out);
}

static cl_int retain(atomic_int* users) { ++*users; return CL_SUCCESS; }

static cl_int release_program(program_t* program)
{
    if (--program->users == 0)
        free(program->text), free(program->options), free(program);
    return CL_SUCCESS;
}

// Kernels

static kernel_t* create_kernel(program_t* program, const char* name, cl_int* error)
{
    if (!program || !program->options)
        return made(NULL, program ? CL_INVALID_PROGRAM_EXECUTABLE : CL_INVALID_PROGRAM, error);
    kernel_t* kernel = malloc(sizeof *kernel);
    *kernel = (kernel_t){1, program, strdup(name)};
    retain(&program->users);
    pitchspec_hooks.created(program->text, name);
    return made(kernel, CL_SUCCESS, error);
}

static cl_int create_kernels(program_t* program, cl_uint room, kernel_t** out, cl_uint* count_out)
{
    if (!program->options)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    char *names = strdup(pitchspec_hooks.kernel_names(program->text, program->options)), *rest = names;
    cl_uint count = 0;
    for (const char* name; (name = strtok_r(rest, ";", &rest)); ++count)
        if (out && count < room)
            out[count] = create_kernel(program, name, NULL);
    free(names);
    if (count_out)
        *count_out = count;
    return out && count > room ? CL_INVALID_VALUE : CL_SUCCESS;
}

static cl_int set_argument(kernel_t* kernel, cl_uint index, size_t size, const void* value)
{
    if (!kernel || index >= MOST_ARGUMENTS)
        return kernel ? CL_INVALID_ARG_INDEX : CL_INVALID_KERNEL;
    free(kernel->given[index].value);
    kernel->given[index] = (argument_t){size, value ? memcpy(malloc(size), value, size) : NULL};
    kernel->count = index < kernel->count ? kernel->count : index + 1;
    return CL_SUCCESS;
}

static kernel_t* clone_kernel(kernel_t* kernel, cl_int* error)
{
    kernel_t* copy = create_kernel(kernel->program, kernel->name, error);
    for (cl_uint n = 0; n < kernel->count; ++n)
        set_argument(copy, n, kernel->given[n].size, kernel->given[n].value);
    return copy;
}

static cl_int release_kernel(kernel_t* kernel)
{
    if (--kernel->users)
        return CL_SUCCESS;
    for (cl_uint n = 0; n < kernel->count; ++n)
        free(kernel->given[n].value);
    release_program(kernel->program), free(kernel->name), free(kernel);
    return CL_SUCCESS;
}

static cl_int kernel_info(kernel_t* kernel, QUERY)
{
    switch (query) {
    case CL_KERNEL_FUNCTION_NAME: return ANSWER_TEXT(kernel->name);
    case CL_KERNEL_PROGRAM: return ANSWER(program_t*, kernel->program);
    case CL_KERNEL_CONTEXT: return ANSWER(cl_context, kernel->program->context);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int group_info(kernel_t* kernel, cl_device_id device, QUERY) { return stand_in(query, room, out, size_out); }

static cl_int sub_group_info(kernel_t* kernel, cl_device_id device, cl_uint query, size_t given_size, const void* given,
                             size_t room, void* out, size_t* size_out)
{
    return stand_in(query, room, out, size_out);
}

// The launch is over when this returns.
static cl_int launch(cl_command_queue queue, kernel_t* kernel, cl_uint axes, const size_t* offset, const size_t* global_size,
                     const size_t* local_size, cl_uint waits, const cl_event* awaited, cl_event* event)
{
    if (!kernel || axes < 1 || axes > 3)
        return kernel ? CL_INVALID_WORK_DIMENSION : CL_INVALID_KERNEL;
    if (waits)
        next->clWaitForEvents(waits, awaited);
    next->clFinish(queue);
    for (cl_uint n = 0; n < kernel->count; ++n)
        find_memory(&kernel->given[n]);
    const program_t* program = kernel->program;
    pitchspec_hooks.launch(program->text, program->options, kernel->name, kernel->count, kernel->given, axes, offset,
                           global_size, local_size);
    return event ? next->clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_SUCCESS;
}

// For whatever else would take a program or a kernel of ours to the runtime.
static cl_int refuse(void) { return CL_INVALID_OPERATION; }

CL_API_ENTRY cl_int CL_API_CALL clGetLayerInfo(QUERY)
{
    return query == CL_LAYER_API_VERSION ? ANSWER(cl_layer_api_version, CL_LAYER_API_VERSION_100) : CL_INVALID_VALUE;
}

CL_API_ENTRY cl_int CL_API_CALL clInitLayer(
    cl_uint count, const cl_icd_dispatch* target, cl_uint* count_out, const cl_icd_dispatch** dispatch_out)
{
    const cl_uint own_count = sizeof ours / sizeof(void*);
    if (count < own_count)
        return CL_INVALID_VALUE;
    next = target;
#define TAKE(name, function) ours.name = (void*)function
    TAKE(clGetDeviceIDs, get_devices), TAKE(clGetDeviceInfo, device_info);
    TAKE(clCreateBuffer, create_buffer), TAKE(clCreateSubBuffer, create_part);
    TAKE(clCreateBufferWithProperties, create_buffer_with_properties);
    TAKE(clCreateProgramWithSource, from_source), TAKE(clCreateProgramWithBinary, from_binary);
    TAKE(clBuildProgram, build), TAKE(clGetProgramInfo, program_info), TAKE(clGetProgramBuildInfo, build_info);
    TAKE(clRetainProgram, retain), TAKE(clReleaseProgram, release_program);
    TAKE(clCreateKernel, create_kernel), TAKE(clCreateKernelsInProgram, create_kernels), TAKE(clCloneKernel, clone_kernel);
    TAKE(clRetainKernel, retain), TAKE(clReleaseKernel, release_kernel), TAKE(clSetKernelArg, set_argument);
    TAKE(clGetKernelInfo, kernel_info), TAKE(clGetKernelWorkGroupInfo, group_info);
    TAKE(clGetKernelSubGroupInfo, sub_group_info), TAKE(clGetKernelSubGroupInfoKHR, sub_group_info);
    TAKE(clEnqueueNDRangeKernel, launch);
    TAKE(clCompileProgram, refuse), TAKE(clSetProgramReleaseCallback, refuse), TAKE(clEnqueueTask, refuse);
    TAKE(clSetProgramSpecializationConstant, refuse), TAKE(clGetKernelArgInfo, refuse);
    TAKE(clSetKernelArgSVMPointer, refuse), TAKE(clSetKernelExecInfo, refuse);
    *count_out = own_count;
    *dispatch_out = &ours;
    return CL_SUCCESS;
}
