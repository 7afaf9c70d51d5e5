// Transposes a stack of matrices through shared memory, so that reads and writes both coalesce.
// Launch: block (32, BLOCK_ROWS), one block per tile of `in`.
#ifndef TILE
#define TILE 64
#endif
#ifndef BLOCK_ROWS
#define BLOCK_ROWS 8
#endif

struct Strides { long long matrix, row; };

template <class T>
__global__ void transpose(const T* __restrict__ in, Strides in_strides, T* __restrict__ out,
                          Strides out_strides, int rows, int cols) {
    __shared__ T tile[TILE][TILE + 1];  // the spare column puts each row in another bank
    unsigned tiles_across = (cols - 1) / TILE + 1, tiles_down = (rows - 1) / TILE + 1;
    unsigned matrix = blockIdx.x / (tiles_across * tiles_down);
    unsigned tile_index = blockIdx.x % (tiles_across * tiles_down);
    // Neighbouring blocks can follow the rows of `out` or of `in`, and are scattered over the
    // other. Scattered writes cost more, unless the rows of `in` are much further apart.
    bool is_column_major = rows >= cols / 2;
    int top = (is_column_major ? tile_index % tiles_down : tile_index / tiles_across) * TILE;
    int left = (is_column_major ? tile_index / tiles_down : tile_index % tiles_across) * TILE;
    int height = rows - top, width = cols - left;  // of what is left of the matrix from here
    in += matrix * in_strides.matrix + top * in_strides.row + left;
    out += matrix * out_strides.matrix + left * out_strides.row + top;

    auto for_my_elements = [](auto visit) {
#pragma unroll
        for (int down = 0; down < TILE; down += BLOCK_ROWS)
#pragma unroll
            for (int across = 0; across < TILE; across += 32)
                visit(down + threadIdx.y, across + threadIdx.x);
    };
    for_my_elements([&](int y, int x) {
        tile[y][x] = y < height && x < width ? in[y * in_strides.row + x] : 0;
    });
    __syncthreads();  // below, each thread reads what another one wrote
    for_my_elements([&](int y, int x) {
        if (y < width && x < height) out[y * out_strides.row + x] = tile[x][y];
    });
}
