// Fills and copies that are large enough for the emulator to do each in one step.
struct Table { int items[5000]; };

__global__ void copy_tables(const Table* in, Table* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Table own = in[i];
    own.items[i] = -1;
    if (i % 3) out[i] = own;
}

// Each thread takes a row. Its `sizes[i]` bytes from `start` on are copied, or set to i.
__global__ void move_bytes(const unsigned char* in, unsigned char* out, int width, int start,
                           const int* sizes, bool copies) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (copies) memcpy(out + i * width + start, in + i * width, sizes[i]);
    if (!copies) memset(out + i * width + start, i, sizes[i]);
}
