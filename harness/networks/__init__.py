"""The shapes of real networks, from ONNX models and benchdnn's batch files."""
