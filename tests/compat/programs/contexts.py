"""The device's properties, and contexts that the program makes itself, one in each thread."""

import threading

import numpy as np
import pycuda.driver as drv
from pycuda import gpuarray, tools

drv.init()
device = drv.Device(0)
attributes = device.get_attributes()
print("has a name", drv.Device.count() > 0 and isinstance(device.name(), str))
for name in ("WARP_SIZE", "MAX_THREADS_PER_BLOCK", "MAX_BLOCK_DIM_Z", "MAX_GRID_DIM_Y"):
    attribute = getattr(drv.device_attribute, name)
    assert attributes[attribute] == getattr(device, name.lower())
    print(attribute, int(attribute), device.get_attribute(attribute))
print("shared", device.max_shared_memory_per_block, "constant", device.total_constant_memory)
major, minor = device.compute_capability()
assert (major, minor) == (device.compute_capability_major, device.compute_capability_minor)

print("current at first", drv.Context.get_current())
context = device.make_context()
print("current", drv.Context.get_current() == context, context.get_device() == device)
free, total = drv.mem_get_info()
print("memory", 0 < free <= total <= device.total_memory())

pool = tools.DeviceMemoryPool()
pooled = gpuarray.to_gpu(np.arange(3.0), allocator=pool.allocate)
print("pooled", pooled.get().tolist(), pool.active_blocks)
del pooled
pool.stop_holding()
context.pop()
print("current at last", drv.Context.get_current())

sums = {}


def work(n):
    context = device.make_context()
    try:
        sums[n] = int(gpuarray.sum(gpuarray.to_gpu(np.arange(n, dtype=np.int32))).get())
    finally:
        context.pop()


threads = [threading.Thread(target=work, args=(n,)) for n in (10, 100)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("threads", sorted(sums.items()))
