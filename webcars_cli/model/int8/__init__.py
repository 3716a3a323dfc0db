"""SigLIP in 8-bit integers under ONNX Runtime, which is the fast path on a CPU."""
