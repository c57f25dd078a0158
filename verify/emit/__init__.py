"""The graph of a case, spelled for NumPy, PyTorch or ONNX."""
