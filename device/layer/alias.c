// The driver under another name, for Khronos's loader. ocl-icd passes over a library that has only this function.
#include <dlfcn.h>
#include <stdlib.h>

__attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char* name)
{
    void* shim = dlopen(getenv("OCL_ICD_VENDORS"), RTLD_NOW);
    return shim ? ((void* (*)(const char*))dlsym(shim, __func__))(name) : NULL;
}
