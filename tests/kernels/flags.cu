// Kernels whose blocks order their accesses through memory. Each is right if `mistake` is 0.
// All arrays start as zeros, and `flags` and `data` have an element for each thread.
#define KERNEL(name) __global__ void name(int* flags, int* data, int* out, int mistake)
#define T threadIdx.x
#define B blockIdx.x
#define I (B * blockDim.x + T)

__device__ void signal(int* flag, int value = 1) {
    __threadfence();
    atomicExch(flag, value);
}

__device__ void wait_for(volatile int* flag, int value = 1) {
    while (*flag < value) {}
    __threadfence();
}

KERNEL(two_producers) {
    if (T) return;
    if (B < 2) {
        data[B] = B + 1;
        __threadfence();
        if (mistake == 2) data[B] = 7;
        atomicExch(&flags[B], 1);
    } else {
        wait_for(&flags[B % 2]);
        out[B] = data[B % 2 ^ (mistake == 1)];
    }
}

KERNEL(neighbouring_byte_flags) {
    volatile bool* ready = (bool*)flags;
    if (T) return;
    if (B < 2) {
        data[B] = B + 1;
        __threadfence();
        ready[B] = true;
    } else {
        while (!ready[B % 2]) {}
        out[B] = data[B % 2 ^ mistake];
    }
}

KERNEL(flags_in_shared_memory) {
    __shared__ int ready[2], values[2];
    if (T < 2) ready[T] = 0;
    __syncthreads();
    if (T < 2) {
        values[T] = T + 1;
        __threadfence_block();
        atomicExch(&ready[T], 1);
    } else if (T >= 32) {
        while (atomicAdd(&ready[T % 2], 0) == 0) {}
        out[I] = values[T % 2 ^ mistake];
    }
}

// Each block waits only for the one before it, and reads what the first one wrote.
KERNEL(relay) {
    if (T == 0 && B > 0 && !(mistake && B == 2)) wait_for(&flags[B - 1]);
    __syncthreads();
    if (B == 0) data[T] = T + 1;
    if (B == gridDim.x - 1) out[T] = data[T];
    __syncthreads();
    if (T == 63) signal(&flags[B]);
}

KERNEL(relay_through_a_warp) {
    if (B == 0 && T < 32) {
        data[T] = T + 1;
        if (mistake != 1) __syncwarp();
        if (T == 0) signal(flags);
    } else if (B == 1 && T < 32) {
        if (T == 0) wait_for(flags);
        if (mistake != 2) __syncwarp();
        out[T] = data[T];
    }
}

KERNEL(a_lock_for_each_counter) {
    if (T % 8) return;
    int counter = T / 8 % 2, lock = mistake ? B % 2 : counter;
    while (atomicCAS(&flags[lock], 0, 1)) {}
    __threadfence();
    data[counter] += 1;
    signal(&flags[lock], 0);
}

KERNEL(ticket_lock) {
    if (T % 32) return;
    int ticket = atomicAdd(&flags[0], 1);
    wait_for(&flags[1], ticket);
    if (!mistake) data[0] += 1;
    __threadfence();
    *(volatile int*)&flags[1] = ticket + 1;
    if (mistake) data[0] += 1;
}

KERNEL(last_block_sums) {
    __shared__ bool is_last;
    data[I] = I + 1;
    if (mistake != 1 || T == 0) __threadfence();
    if (mistake != 2) __syncthreads();
    if (T == 0) is_last = atomicAdd(flags, 1) == gridDim.x - 1 - (mistake == 3);
    __syncthreads();
    if (!is_last) return;
    for (int block = 0; block < gridDim.x; block++) out[T] += data[block * blockDim.x + T];
    if (T == 0 && !mistake) flags[0] = 0;
}

// A counter for each pair of blocks, and one for all pairs.
KERNEL(two_levels_of_counters) {
    if (T) return;
    data[B] = B + 1;
    __threadfence();
    if (atomicAdd(&flags[1 + B / 2], 1) == 0) return;
    if (!mistake && atomicAdd(&flags[0], 1) < gridDim.x / 2 - 1) return;
    for (int block = 0; block < gridDim.x; block++) out[B] += data[block];
}

KERNEL(decoupled_look_back) {
    constexpr int AGGREGATE = 1, PREFIX = 2;
    volatile int* status = flags;
    if (T) return;
    data[B] = B + 1;
    __threadfence();
    status[B] = AGGREGATE;
    int sum = B + 1;
    for (int tile = B - 1; tile >= 0; tile--) {
        int seen;
        do seen = status[mistake ? B - 1 : tile];
        while (seen == 0);
        __threadfence();
        sum += seen == PREFIX ? out[tile] : data[tile];
        if (seen == PREFIX) break;
    }
    out[B] = sum;
    __threadfence();
    status[B] = PREFIX;
}

KERNEL(grid_barriers) {
    int* counter = &flags[mistake ? B % 2 : 0];
    int blocks = mistake ? gridDim.x / 2 : gridDim.x, threads = gridDim.x * blockDim.x;
    for (int round = 1; round <= 3; round++) {
        if (round % 2) data[I] = out[(I + blockDim.x) % threads] + I;
        else out[I] = data[(I + blockDim.x) % threads] + 1;
        __syncthreads();
        if (T == 0) {
            __threadfence();
            atomicAdd(counter, 1);
            while (atomicAdd(counter, 0) < round * blocks) {}
        }
        __syncthreads();
    }
}

KERNEL(a_flag_for_each_thread) {
    int threads = gridDim.x * blockDim.x, other = threads - 1 - I;
    data[I] = I + 1;
    signal(&flags[I]);
    wait_for(&flags[other]);
    out[I] = data[other ^ mistake];
}

KERNEL(styles_of_waiting) {
    volatile int* flag = flags;
    if (B == 0) {
        if (T == 0) data[0] = 5;
        if (T == 0 && mistake != 1) __threadfence();
        if (T == 0 && mistake == 1) __threadfence_block();
        if (T == 0) *flag = 1;
        return;
    }
    int seen = 0, tries = 0;
    switch (2 * B + T / 32) {
        case 2:
            seen = *flag;
            while (!seen) seen = *flag;
            break;
        case 3:
            while (*flag == 0 && tries < 1000) tries++;
            break;
        case 4:
            while (tries < 1000 && *flag == 0) tries++;
            break;
        case 5:
            do seen = *flag;
            while (__any_sync(~0u, seen == 0));
            break;
        default:
            while (atomicAdd(flags, 0) == 0) __nanosleep(10);
    }
    out[I] = data[0];
}

KERNEL(volatile_data_is_no_flag) {
    volatile int* parts = data;
    if (T) return;
    parts[B] = B + 1;
    signal(&flags[B]);
    if (B) return;
    for (int block = 0; block < gridDim.x - mistake; block++) wait_for(&flags[block]);
    int sum = 0;
    for (int block = 0; block < gridDim.x; block++) sum += parts[block];
    out[0] = sum;
}

KERNEL(test_and_test_and_set) {
    volatile int* lock = flags;
    if (T % 32) return;
    while (true) {
        while (*lock) {}
        if (atomicExch(flags, 1) == 0) break;
    }
    __threadfence();
    data[0] += 1;
    if (!mistake) __threadfence();
    *lock = 0;
}

KERNEL(writer_waits_for_all_readers) {
    if (T) return;
    if (B < 3) {
        out[B] = data[0];
        signal(&flags[B]);
        return;
    }
    for (int reader = 0; reader < 3; reader++)
        if (reader + 1 != mistake) wait_for(&flags[reader]);
    data[0] = 9;
}

KERNEL(waiting_and_releasing_in_one_loop) {
    volatile int* is_solved = flags;
    if (T >= 4) return;
    int row = 4 * B + T, column = 0, sum = 1;
    for (bool is_done = false; !is_done;) {
        if (column < row && is_solved[column]) sum += data[column++];
        if (column == row) {
            if (!mistake) data[row] = sum;
            __threadfence();
            if (mistake) data[row] = sum;
            is_solved[row] = is_done = true;
        }
    }
}

KERNEL(a_fence_is_no_barrier) {
    __shared__ volatile int largest[64];
    largest[T] = T;
    __syncthreads();
    for (int half = 32; half > 0; half /= 2) {
        __threadfence();
        if (T < half && largest[T + half] > largest[T]) largest[T] = largest[T + half];
        if (!mistake) __syncthreads();
    }
}

KERNEL(release_and_acquire_in_ptx) {
    if (T) return;
    if (B == 0) {
        data[0] = 5;
        if (mistake) asm volatile("st.relaxed.gpu.global.s32 [%0], 1;" ::"l"(flags) : "memory");
        if (!mistake) asm volatile("st.release.gpu.global.s32 [%0], 1;" ::"l"(flags) : "memory");
        return;
    }
    int ready;
    do {
        asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : "=r"(ready) : "l"(flags) : "memory");
    } while (!ready);
    out[B] = data[0];
}

// Runs a program of `steps` rows, in which each thread has a place, or -1 to sit the step out.
__global__ void scripted(const int* actions, const int* places, int steps, int* flags, int* data,
                         int* out) {
    enum { READ, WRITE, FENCE, ATOMIC, SYNC };
    for (int step = 0; step < steps; step++) {
        int action = actions[step], place = places[step * gridDim.x * blockDim.x + I];
        if (action == SYNC) __syncthreads();
        if (place < 0) continue;
        if (action == READ) out[I] += data[place];
        if (action == WRITE) data[place] = 1 + 1000 * step + I;
        if (action == FENCE) __threadfence();
        if (action == ATOMIC) out[I] += atomicAdd(&flags[place], 1);
    }
}
