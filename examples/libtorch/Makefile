# Builds against the libtorch inside an installed torch, or an unpacked one: make TORCH=/path/to/libtorch
PYTHON ?= python
TORCH ?= $(shell $(PYTHON) -c "import torch; print(torch.__path__[0])")

# A compiled package needs libtorch.so. On Linux, only this older kind of search path reaches what it loads.
ifeq ($(shell uname),Linux)
LDFLAGS += -Wl,--disable-new-dtags
endif

saliency: saliency.cpp
	$(CXX) -std=c++20 $< -o $@ -isystem $(TORCH)/include \
		-L$(TORCH)/lib -Wl,-rpath,$(TORCH)/lib $(LDFLAGS) -ltorch_cpu -lc10
