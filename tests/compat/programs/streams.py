"""Pieces of an array, each on its own stream, timed by events."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as drv
from pycuda import gpuarray
from pycuda.compiler import SourceModule

add = SourceModule("""
__global__ void add(int *x, int amount) { x[threadIdx.x] += amount; }
""").get_function("add")

host = drv.pagelocked_empty((3, 4), np.int32)
host[:] = np.arange(4)
result = drv.pagelocked_zeros_like(host)
streams = [drv.Stream() for _ in host]
pieces = [drv.mem_alloc(row.nbytes) for row in host]

start, end = drv.Event(), drv.Event()
start.record()
for k, (stream, piece) in enumerate(zip(streams, pieces, strict=True)):
    drv.memcpy_htod_async(piece, host[k], stream)
    add(piece, np.int32(10 * k), block=(4, 1, 1), stream=stream)
    drv.memcpy_dtoh_async(result[k], piece, stream)
end.record()
end.synchronize()
print("pieces", result.tolist())
print("done", end.query(), [stream.is_done() for stream in streams])
print("one time, asked both ways", start.time_till(end) == end.time_since(start) >= 0)

first, second = streams[:2]
x = gpuarray.to_gpu_async(host[0], stream=first)
add(x, np.int32(100), block=(4, 1, 1), stream=first)
drv.memset_d32_async(x.gpudata, 5, 1, first)
second.wait_for_event(drv.Event(drv.event_flags.DISABLE_TIMING).record(first))
drv.memcpy_dtod_async(pieces[0], x.gpudata, x.nbytes, second)
x.set_async(result[2], second)
x.get_async(second, result[0])
second.synchronize()
last = result[0].tolist()
print("in order", drv.from_device_like(pieces[0], host[0]).tolist(), last)
