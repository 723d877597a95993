# Builds against the libtorch inside an installed torch, or an unpacked one: make TORCH=/path/to/libtorch
PYTHON ?= python
TORCH ?= $(shell $(PYTHON) -c "import torch; print(torch.__path__[0])")

saliency: saliency.cpp
	$(CXX) -std=c++20 $< -o $@ -isystem $(TORCH)/include \
		-L$(TORCH)/lib -Wl,-rpath,$(TORCH)/lib -ltorch_cpu -lc10
