"""A program that prints the UUID of each GPU, in the order in which CUDA numbers them.

It asks the driver and makes no context. It runs apart, since a process asks the driver only once.
"""

import ctypes
import sys
from uuid import UUID

if __name__ == "__main__":
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    count, device, uuid = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    for number in range(count.value):
        driver.cuDeviceGet(ctypes.byref(device), number)
        driver.cuDeviceGetUuid_v2(uuid, device)
        print(f"GPU-{UUID(bytes=uuid.raw)}")
