"""The functions of OpenCL, without their `cl`, in the order of a driver's dispatch table in cl_icd.h."""

_RUNS = (
    ("1.0", "GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext CreateContextFromType"),
    ("1.0", "RetainContext ReleaseContext GetContextInfo CreateCommandQueue RetainCommandQueue ReleaseCommandQueue"),
    ("1.0", "GetCommandQueueInfo SetCommandQueueProperty CreateBuffer CreateImage2D CreateImage3D RetainMemObject"),
    ("1.0", "ReleaseMemObject GetSupportedImageFormats GetMemObjectInfo GetImageInfo CreateSampler RetainSampler"),
    ("1.0", "ReleaseSampler GetSamplerInfo CreateProgramWithSource CreateProgramWithBinary RetainProgram"),
    ("1.0", "ReleaseProgram BuildProgram UnloadCompiler GetProgramInfo GetProgramBuildInfo CreateKernel"),
    ("1.0", "CreateKernelsInProgram RetainKernel ReleaseKernel SetKernelArg GetKernelInfo GetKernelWorkGroupInfo"),
    ("1.0", "WaitForEvents GetEventInfo RetainEvent ReleaseEvent GetEventProfilingInfo Flush Finish"),
    ("1.0", "EnqueueReadBuffer EnqueueWriteBuffer EnqueueCopyBuffer EnqueueReadImage EnqueueWriteImage"),
    ("1.0", "EnqueueCopyImage EnqueueCopyImageToBuffer EnqueueCopyBufferToImage EnqueueMapBuffer EnqueueMapImage"),
    ("1.0", "EnqueueUnmapMemObject EnqueueNDRangeKernel EnqueueTask EnqueueNativeKernel EnqueueMarker"),
    ("1.0", "EnqueueWaitForEvents EnqueueBarrier GetExtensionFunctionAddress CreateFromGLBuffer"),
    ("1.0", "CreateFromGLTexture2D CreateFromGLTexture3D CreateFromGLRenderbuffer GetGLObjectInfo GetGLTextureInfo"),
    ("1.0", "EnqueueAcquireGLObjects EnqueueReleaseGLObjects GetGLContextInfoKHR GetDeviceIDsFromD3D10KHR"),
    ("1.0", "CreateFromD3D10BufferKHR CreateFromD3D10Texture2DKHR CreateFromD3D10Texture3DKHR"),
    ("1.0", "EnqueueAcquireD3D10ObjectsKHR EnqueueReleaseD3D10ObjectsKHR"),
    ("1.1", "SetEventCallback CreateSubBuffer SetMemObjectDestructorCallback CreateUserEvent SetUserEventStatus"),
    ("1.1", "EnqueueReadBufferRect EnqueueWriteBufferRect EnqueueCopyBufferRect CreateSubDevicesEXT RetainDeviceEXT"),
    ("1.1", "ReleaseDeviceEXT CreateEventFromGLsyncKHR"),
    ("1.2", "CreateSubDevices RetainDevice ReleaseDevice CreateImage CreateProgramWithBuiltInKernels CompileProgram"),
    ("1.2", "LinkProgram UnloadPlatformCompiler GetKernelArgInfo EnqueueFillBuffer EnqueueFillImage"),
    ("1.2", "EnqueueMigrateMemObjects EnqueueMarkerWithWaitList EnqueueBarrierWithWaitList"),
    ("1.2", "GetExtensionFunctionAddressForPlatform CreateFromGLTexture"),
    ("1.0", "GetDeviceIDsFromD3D11KHR CreateFromD3D11BufferKHR CreateFromD3D11Texture2DKHR"),
    ("1.0", "CreateFromD3D11Texture3DKHR CreateFromDX9MediaSurfaceKHR EnqueueAcquireD3D11ObjectsKHR"),
    ("1.0", "EnqueueReleaseD3D11ObjectsKHR GetDeviceIDsFromDX9MediaAdapterKHR EnqueueAcquireDX9MediaSurfacesKHR"),
    ("1.0", "EnqueueReleaseDX9MediaSurfacesKHR CreateFromEGLImageKHR EnqueueAcquireEGLObjectsKHR"),
    ("1.0", "EnqueueReleaseEGLObjectsKHR CreateEventFromEGLSyncKHR"),
    ("2.0", "CreateCommandQueueWithProperties CreatePipe GetPipeInfo SVMAlloc SVMFree EnqueueSVMFree"),
    ("2.0", "EnqueueSVMMemcpy EnqueueSVMMemFill EnqueueSVMMap EnqueueSVMUnmap CreateSamplerWithProperties"),
    ("2.0", "SetKernelArgSVMPointer SetKernelExecInfo GetKernelSubGroupInfoKHR"),
    ("2.1", "CloneKernel CreateProgramWithIL EnqueueSVMMigrateMem GetDeviceAndHostTimer GetHostTimer"),
    ("2.1", "GetKernelSubGroupInfo SetDefaultDeviceCommandQueue"),
    ("2.2", "SetProgramReleaseCallback SetProgramSpecializationConstant"),
    ("3.0", "CreateBufferWithProperties CreateImageWithProperties SetContextDestructorCallback"),
    ("3.1", "GetKernelSuggestedLocalWorkSize"),
    ("1.0", "IcdGetPlatformIDsKHR"),  # A loader asks for this one by name.
)
VERSIONS = {name: version for version, names in _RUNS for name in names.split()}
"""The version that a loader gives each one's symbol."""
NAMES = list(VERSIONS)
