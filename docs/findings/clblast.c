// It needs CLBlast and any OpenCL runtime:  cc clblast.c -lclblast -lOpenCL -o findings && ./findings
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <math.h>
#include <stdio.h>

static cl_context context;

static cl_mem buffer_of(float* values, size_t count)
{
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
}

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    float x[] = {0, 5}, one = 1, y = NAN;
    unsigned place;
    cl_mem found = buffer_of(x, 1), output = buffer_of(&y, 1);
    CLBlastiSamax(1, found, 0, buffer_of(x, 2), 1, 1, &queue, NULL);
    clEnqueueReadBuffer(queue, found, CL_TRUE, 0, sizeof place, &place, 0, NULL, NULL);
    printf("B1: the greatest of one element is at %u; expected 0\n", place);

    CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, 1, 1, 1, buffer_of(&one, 1), 0, 1, buffer_of(&one, 1), 0, 1,
                 0, output, 0, 1, &queue, NULL);
    clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof y, &y, 0, NULL, NULL);
    printf("B2: with a beta of 0, 1 times 1 is %g; expected 1\n", y);

    const int status = CLBlastStrmv(CLBlastLayoutRowMajor, CLBlastTriangleUpper, CLBlastTransposeNo, CLBlastDiagonalUnit,
                                    1, buffer_of(&one, 1), 0, 1, buffer_of(&one, 1), 0, 2, &queue, NULL);
    printf("B3: one element with an increment of 2 gives the status %d; expected 0\n", status);
    return place != 0 || y != 1 || status;
}
