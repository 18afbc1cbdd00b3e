# The engines that compare.py times beside Sextant. Installing takes five to ten minutes and 2.7 GB.
# pip compiles llama.cpp, with the system's C++ compiler.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.13 # the exporters need its tracer; the newest that torchvision has a build for
  - torchvision=*=cpu* # or pip would bring PyTorch's CUDA build with it
  - time
  - pip:
      - ctranslate2==4.9.6
      - llama-cpp-python==0.3.38
      - nncf==3.5.0
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - openvino-genai==2026.5.1.0
      - optimum-intel==2.4.1
      - tokenizers==0.22.2
      - transformers==5.15.1 # the last that optimum-intel takes, and its tokenizers
      - accelerate
      - protobuf
      - sentencepiece
