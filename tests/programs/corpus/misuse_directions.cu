// cudaMemcpy of the kind in the argument, between every two sorts of memory.
#include "misuse.h"

int main(int argc, char **argv) {
    const char *names[] = {"pageable", "pinned", "managed", "device"};
    const char *kinds[] = {"HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice", "Default"};
    int kind = 0, pageable[2], *memory[4] = {pageable};
    while (strcmp(kinds[kind], argv[1])) kind++;
    cudaMallocHost(&memory[1], sizeof pageable);
    cudaMallocManaged(&memory[2], sizeof pageable);
    cudaMalloc(&memory[3], sizeof pageable);
    for (int to = 0; to < 4; to++)
        for (int from = 0; from < 4; from++) {
            int zero = 0, seven = 7, arrived;
            cudaMemcpy(memory[to], &zero, sizeof(int), cudaMemcpyDefault);
            cudaMemcpy(memory[from] + 1, &seven, sizeof(int), cudaMemcpyDefault);
            cudaError_t error = cudaMemcpy(memory[to], memory[from] + 1, sizeof(int), (cudaMemcpyKind)kind);
            cudaDeviceSynchronize();
            cudaMemcpy(&arrived, memory[to], sizeof(int), cudaMemcpyDefault);
            char what[80];
            snprintf(what, sizeof what, "%s to %s (%s)", names[from], names[to], arrived ? "copied" : "not copied");
            show(what, error);
        }
}
