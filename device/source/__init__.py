"""The one reading of OpenCL C: files, tokens, the preprocessor and declarations."""
