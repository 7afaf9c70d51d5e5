// Transposes a stack of matrices through shared memory, so that reads and writes both coalesce.
// Launch: block (32, ROWS_AT_ONCE), one block per tile of `in`.
#ifndef TILE
#define TILE 64
#endif
#ifndef ROWS_AT_ONCE
#define ROWS_AT_ONCE 8
#endif

struct Strides { long long matrix, row; };

template <class T>
__global__ void transpose(const T* __restrict__ in, Strides in_strides, T* __restrict__ out,
                          Strides out_strides, int rows, int cols) {
    __shared__ T tile[TILE][TILE + 1];  // the spare column puts each row in another bank
    unsigned tiles_across = (cols - 1) / TILE + 1, tiles_down = (rows - 1) / TILE + 1;
    unsigned matrix = blockIdx.x / (tiles_across * tiles_down),
             number = blockIdx.x % (tiles_across * tiles_down);
    // Neighbouring blocks can follow the rows of `out` or of `in`, and are scattered over the
    // other. Scattered writes cost more, unless the rows of `in` are much further apart.
    bool follows_out = rows >= cols / 2;
    int top = (follows_out ? number % tiles_down : number / tiles_across) * TILE;
    int left = (follows_out ? number / tiles_down : number % tiles_across) * TILE;
    int height = rows - top, width = cols - left;  // of what is left of the matrix from here
    in += matrix * in_strides.matrix + top * in_strides.row + left;
    out += matrix * out_strides.matrix + left * out_strides.row + top;

    auto for_my_cells = [](auto visit) {
#pragma unroll
        for (int down = 0; down < TILE; down += ROWS_AT_ONCE)
#pragma unroll
            for (int across = 0; across < TILE; across += 32)
                visit(down + threadIdx.y, across + threadIdx.x);
    };
    for_my_cells([&](int y, int x) {
        tile[y][x] = y < height && x < width ? in[y * in_strides.row + x] : 0;
    });
    __syncthreads();  // below, each thread reads what another one wrote
    for_my_cells([&](int y, int x) {
        if (y < width && x < height) out[y * out_strides.row + x] = tile[x][y];
    });
}
