"""The classifier, or a small student of it, as one ONNX file: `export-model`."""
