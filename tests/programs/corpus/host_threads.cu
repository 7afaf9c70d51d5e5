// Each host thread has its own stream and its own last error.
#include <iostream>
#include <mutex>
#include <thread>
#include <vector>

__global__ void sumMultiples(int factor, int *sum) { atomicAdd(sum, factor * (int)threadIdx.x); }

int main() {
    std::vector<int> sums(4);
    std::vector<std::thread> workers;
    std::mutex lock;
    int errors = 0;
    for (int t = 0; t < 4; ++t)
        workers.emplace_back([&, t] {
            cudaSetDevice(0);
            cudaStream_t stream;
            int *sum;
            cudaStreamCreate(&stream);
            cudaMalloc(&sum, sizeof(int));
            cudaMemsetAsync(sum, 0, sizeof(int), stream);
            for (int i = 0; i < 3; ++i) sumMultiples<<<2, 100, 0, stream>>>(t + 1, sum);
            cudaMemcpyAsync(&sums[t], sum, sizeof(int), cudaMemcpyDeviceToHost, stream);
            cudaStreamSynchronize(stream);
            cudaFree(sum);
            cudaStreamDestroy(stream);
            if (t == 2 && cudaSetDevice(99) != cudaSuccess) std::this_thread::sleep_for(std::chrono::milliseconds(5));
            std::lock_guard<std::mutex> guard(lock);
            errors += cudaGetLastError() != cudaSuccess;
        });
    for (auto &worker : workers) worker.join();
    for (int sum : sums) std::cout << sum << std::endl;
    std::cout << errors << " thread saw an error; main has " << cudaGetErrorName(cudaGetLastError()) << std::endl;
}
