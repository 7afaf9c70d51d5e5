"""The memcpy and memset families, and the kinds of host memory."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as drv
from pycuda.compiler import SourceModule

a = np.arange(6, dtype=np.int32)
a_gpu = drv.to_device(a)
b_gpu = drv.mem_alloc_like(a)
drv.memcpy_dtod(b_gpu, a_gpu, a.nbytes)
print("copied", drv.from_device(b_gpu, (2, 3), np.int32).tolist())
print("in Fortran order", drv.from_device(b_gpu, (2, 3), np.int32, "F").tolist())

drv.memset_d32(b_gpu, 9, 6)
drv.memset_d16(int(b_gpu) + 4, 1, 2)
drv.memset_d8(int(b_gpu) + 20, 255, 4)
print("set", drv.from_device_like(b_gpu, a).tolist())

text = bytearray(5)
drv.memcpy_htod(b_gpu, b"hello")
drv.memcpy_dtoh(text, b_gpu)
print("bytes", text.decode())

image = np.arange(12, dtype=np.uint32).reshape(3, 4)
pitched, pitch = drv.mem_alloc_pitch(16, 3, 4)
there = drv.Memcpy2D()
there.set_src_host(image)
there.set_dst_device(pitched)
there.width_in_bytes = there.src_pitch = 16
there.dst_pitch, there.height = pitch, 3
there(aligned=True)
drv.memset_d2d32(int(pitched) + 8, pitch, 77, 1, 2)
corner = np.zeros((2, 3), np.uint32)
back = drv.Memcpy2D()
back.set_src_device(pitched)
back.set_dst_host(corner)
back.src_x_in_bytes, back.src_y, back.src_pitch = 4, 1, pitch
back.width_in_bytes = back.dst_pitch = 12
back.height = 2
back(aligned=True)
print("pitched", corner.tolist())

square = SourceModule("""
__global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }
""").get_function("square")

mapped = drv.pagelocked_zeros(4, np.float32, mem_flags=drv.host_alloc_flags.DEVICEMAP)
mapped += [1, 2, 3, 4]
square(np.intp(mapped.base.get_device_pointer()), block=(4, 1, 1))
drv.Context.synchronize()
print("mapped", mapped.tolist())

managed = drv.managed_empty(3, np.float32, mem_flags=drv.mem_attach_flags.GLOBAL)
managed[:] = 5, 6, 7
square(managed, block=(3, 1, 1))
drv.Context.synchronize()
print("managed", managed.tolist())

aligned = drv.aligned_zeros(7, np.int32, alignment=256)
drv.memcpy_dtoh(aligned[:6], a_gpu)
print("aligned", aligned.tolist(), aligned.ctypes.data % 256)
