"""Calls the runtime from a forked worker. With `wrong`, it fills more than it has allocated."""

import ctypes
import multiprocessing
import os
import sys

cuda = ctypes.CDLL(os.environ["CUDA_HOME"] + "/lib64/libcudart.so")


def work(size):
    buffer = ctypes.c_void_p()
    cuda.cudaMalloc(ctypes.byref(buffer), ctypes.c_size_t(16))  # <- allocation
    cuda.cudaMemset(buffer, 0, ctypes.c_size_t(size))  # <- api-error


worker = multiprocessing.get_context("fork").Process(target=work, args=[17 if "wrong" in sys.argv else 16])
worker.start()
worker.join()
work(16)
