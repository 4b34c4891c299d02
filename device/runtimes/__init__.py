"""Installing and testing OpenCL runtimes, and working round their defects."""
