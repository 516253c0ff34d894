NVCC ?= nvcc
CUDA_HOME ?= /usr/local/cuda

test: scale
	./scale

scale: main.o scale.o
	$(CXX) -o $@ $^ -L$(CUDA_HOME)/lib64 -lcudart

main.o: main.cpp
	$(CXX) -O2 -g -I$(CUDA_HOME)/include -c $<

scale.o: scale.cu
	$(NVCC) -O3 -lineinfo -gencode arch=compute_52,code=sm_52 -Xptxas -v $(DEFINES) -c $<
