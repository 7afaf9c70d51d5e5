// Mistakes of host code, and their correct look-alikes. The first argument chooses one.
// Each line marked "KIND" must be among the lines of the one problem, which is of that kind.
#include <stdio.h>

#define CASE(name) else if (!strcmp(argv[1], #name))

constexpr int n = 64, bytes = n * sizeof(float);
struct Vector { float* data; };

__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
__global__ void fill(float* x, float value) { x[threadIdx.x] = value; }
__global__ void twice_through(Vector* v) { v->data[threadIdx.x] *= 2; }
__global__ void count(float* x) { atomicAdd(x, 1); }
__global__ void greet() { printf("Hello\n"); }
__global__ void shift(float* x) { x[threadIdx.x] = x[(threadIdx.x + 1) % n]; }
int deeper(int depth) { return deeper(depth + 1) + 1; }

float total(const float* x) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];  // total
    return sum;
}

int main(int argc, char** argv) {
    float host[n] = {}, *device, *managed, *pinned;
    cudaMalloc(&device, bytes);  // device
    cudaMallocManaged(&managed, bytes);  // managed
    cudaMallocHost(&pinned, bytes);
    memset(managed, 0, bytes);
    cudaStream_t one, two;
    cudaStreamCreate(&one);
    cudaStreamCreate(&two);
    cudaEvent_t done;
    cudaEventCreate(&done);

    if (argc < 2) {
        return 2;
    }
    CASE(host_dereferences) {
        device[3] = 1;  // device-pointer
    }
    CASE(host_copies_with_memcpy) {
        memcpy(host, device, bytes);  // device-pointer
    }
    CASE(kernel_gets_host_pointer) {
        twice<<<1, n>>>(host);  // host-pointer
    }
    CASE(host_pointer_inside_a_struct) {
        Vector shallow = {host};
        cudaMemcpy(device, &shallow, sizeof shallow, cudaMemcpyHostToDevice);
        twice_through<<<1, n>>>((Vector*)device);  // host-pointer
    }
    CASE(copy_too_long) {
        cudaMemcpy(device + 1, host, bytes, cudaMemcpyHostToDevice);  // out-of-bounds
    }
    CASE(copy_too_long_for_malloc) {
        float* small = (float*)malloc(n);  // out-of-bounds
        cudaMemcpy(small, device, bytes, cudaMemcpyDeviceToHost);  // out-of-bounds
        free(small);
    }
    CASE(copy_too_long_for_the_stack) {
        cudaMemcpy(device, host + 1, bytes, cudaMemcpyHostToDevice);  // out-of-bounds
    }
    CASE(error_unread_beside_a_destructor) {
        struct Guard {
            ~Guard() { puts("done"); }
        } guard;
        cudaSetDevice(3);  // unchecked
    }
    CASE(upload_without_sizeof) {
        cudaMemcpy(device, host, n, cudaMemcpyHostToDevice);  // uninitialized
        twice<<<1, n>>>(device);  // uninitialized
    }
    CASE(download_without_sizeof) {
        fill<<<1, n>>>(device, 1);
        cudaMemcpy(host, device, n, cudaMemcpyDeviceToHost);  // uninitialized
        total(host);
    }
    CASE(wrong_direction) {
        cudaMemcpy(host, device, bytes, cudaMemcpyHostToDevice);  // wrong-direction
    }
    CASE(kernel_after_free) {
        cudaFree(device);  // use-after-free
        fill<<<1, n>>>(device, 1);  // use-after-free
    }
    CASE(copy_after_free) {
        cudaFree(device);  // use-after-free
        cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);  // use-after-free
        device = nullptr;
    }
    CASE(host_after_free) {
        cudaFree(managed);  // use-after-free
        managed[0] = 1;  // use-after-free
    }
    CASE(double_free) {
        cudaFree(device);  // double-free
    }
    CASE(kernel_overruns_managed) {
        fill<<<1, n + 1>>>(managed, 1);  // out-of-bounds
    }
    CASE(launch_error_unread) {
        fill<<<1, 2048>>>(device, 1);  // unchecked
    }
    CASE(call_error_unread) {
        cudaSetDevice(3);  // unchecked
    }
    CASE(race_in_a_kernel) {
        managed[1] = 1;
        shift<<<1, n>>>(managed);  // race
    }
    CASE(managed_before_waiting) {
        fill<<<1, n>>>(managed, 1);  // race
        printf("%g\n", managed[5]);  // race
    }
    CASE(managed_written_while_in_use) {
        twice<<<1, n>>>(managed);  // race
        managed[5] = 3;  // race
    }
    CASE(pinned_before_waiting) {
        fill<<<1, n, 0, one>>>(device, 1);
        cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, one);  // race
        cudaStreamSynchronize(two);
        printf("%g\n", pinned[5]);  // race
    }
    CASE(pinned_source_reused) {
        cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, one);  // race
        memset(pinned, 0, bytes);  // race
    }
    CASE(pageable_before_waiting) {
        fill<<<1, n>>>(device, 1);
        cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, one);  // race
        printf("%g\n", host[5]);  // race
    }
    CASE(two_streams) {
        fill<<<1, n, 0, one>>>(device, 1);  // race
        cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, two);  // race
    }
    CASE(event_recorded_too_early) {
        cudaEventRecord(done, one);
        fill<<<1, n, 0, one>>>(device, 1);  // race
        cudaStreamWaitEvent(two, done);
        fill<<<1, n, 0, two>>>(device, 2);  // race
        cudaStreamSynchronize(two);
    }
    CASE(null_pointer) {
        printf("before\n");
        *(volatile int*)nullptr = 1;  // crash
    }
    CASE(aborts) {
        abort();  // crash
    }
    CASE(endless_loop) {
        for (unsigned i = n; i >= 0; i--) host[0] += 1;  // hang
    }

    CASE(ok_errors_are_read) {
        fill<<<1, 2048>>>(device, 1);
        if (cudaGetLastError() == cudaSuccess || cudaSetDevice(3) == cudaSuccess) return 1;
    }
    CASE(ok_a_larger_array_in_a_freed_ones_place) {
        for (int size = 4; size <= bytes; size += 4) {
            float* array = (float*)calloc(size, 1);
            cudaMemcpy(device, array, size, cudaMemcpyHostToDevice);
            cudaMemcpy(device, array = (float*)realloc(array, size + 4), min(size + 4, bytes),
                       cudaMemcpyHostToDevice);
            free(array);
        }
    }
    CASE(ok_many_managed_allocations) {
        static float* many[3000];
        for (float*& each : many) cudaMallocManaged(&each, 4), *each = 0;
        count<<<1, 1>>>(many[2999]);
        for (float* each : many) cudaFree(each);
    }
    CASE(ok_halves_in_two_streams) {
        fill<<<1, n / 2, 0, one>>>(managed, 1);
        fill<<<1, n / 2, 0, two>>>(managed + n / 2, 2);
        cudaStreamSynchronize(one);
        printf("%g\n", managed[0]);
    }
    CASE(ok_event_orders_streams) {
        fill<<<1, n, 0, one>>>(device, 1);
        cudaEventRecord(done, one);
        cudaStreamWaitEvent(two, done);
        cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, two);
        while (cudaStreamQuery(two) == cudaErrorNotReady) {}
        printf("%g\n", total(pinned));
    }
    CASE(ok_default_stream_orders_all) {
        fill<<<1, n, 0, one>>>(device, 1);
        twice<<<1, n>>>(device);
        twice<<<1, n, 0, two>>>(device);
        cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost);
        printf("%g\n", total(host));
    }
    CASE(ok_atomics_in_two_streams) {
        count<<<1, n, 0, one>>>(managed);
        count<<<1, n, 0, two>>>(managed);
    }
    CASE(ok_host_works_meanwhile) {
        twice<<<1, n>>>(managed);
        pinned[0] = total(pinned);
    }
    CASE(ok_download_in_quarters) {
        fill<<<1, n>>>(device, 1);
        for (int i = 0; i < n; i += n / 4)
            cudaMemcpy(host + i, device + i, bytes / 4, cudaMemcpyDeviceToHost);
        printf("%g\n", total(host));
    }
    CASE(ok_last_quarter_first) {
        fill<<<1, n>>>(device, 1);
        for (int i = n - n / 4; i >= 0; i -= n / 4)
            cudaMemcpy(host + i, device + i, bytes / 4, cudaMemcpyDeviceToHost);
        printf("%g\n", total(host));
    }

    CASE(leaks) {
        fill<<<1, n>>>(device, 1);
        return 0;
    }
    CASE(never_waits) {
        greet<<<1, 1>>>();
        return 0;
    }
    CASE(echo) {
        for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
        for (int c; (c = getchar()) != EOF;) putchar(c);
        fprintf(stderr, "on stderr\n");
        FILE* file = fopen("written.txt", "w");
        fputs("a file", file);
        fclose(file);
        return 7;
    }
    CASE(stack_overflow) { return deeper(0); }
    CASE(spins) {
        puts("spinning");
        fflush(stdout);
        for (volatile int i = 0;; i = 0) {}  // spins
    }
    cudaDeviceSynchronize();
    cudaFree(device);
    cudaFree(managed);
    cudaFreeHost(pinned);
}
