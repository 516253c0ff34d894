//! Image kernels that give the same bits on CPU and GPU.
