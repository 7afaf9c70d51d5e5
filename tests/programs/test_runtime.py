"""Parts of the runtime API that no program of the corpus depends on."""

import gpulab as gl

SET = "__global__ void set(int* x, int value) { *x = value; }\n"


def output(source):
    result = gl.Program(source=SET + source).run(quiet=True, timeout=120)
    assert result.ok, result
    return result.stdout


def test_a_callback_runs_though_no_call_waits_for_it(device):
    source = """
        int *x, seen;
        void note(void*) { __atomic_store_n(&seen, *x, __ATOMIC_SEQ_CST); }
        int main() {
            cudaMallocHost(&x, 4);
            set<<<1, 1>>>(x, 7);
            cudaLaunchHostFunc(0, note, 0);
            while (!__atomic_load_n(&seen, __ATOMIC_SEQ_CST)) {}
            printf("%d", seen);
        }
    """
    assert output(source) == "7"


def test_the_stream_of_a_thread_can_be_captured(device):
    source = """
        int main() {
            int *x, result;
            cudaGraph_t graph;
            cudaGraphExec_t instance;
            cudaMalloc(&x, 8);
            cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
            set<<<1, 1, 0, cudaStreamPerThread>>>(x, 5);
            cudaStreamEndCapture(cudaStreamPerThread, &graph);
            cudaGraphInstantiate(&instance, graph);
            cudaGraphLaunch(instance, cudaStreamPerThread);
            cudaMemcpyPeer(x + 1, 0, x, 0, 4);
            cudaMemcpy(&result, x + 1, 4, cudaMemcpyDeviceToHost);
            printf("%d %d", result, cudaGetLastError());
        }
    """
    assert output(source) == "5 0"


def test_copies_and_kernels_see_the_same_registered_memory(device):
    source = """
        int main() {
            int *host = (int*)calloc(4, 4), *mapped;
            cudaHostRegister(host, 16, cudaHostRegisterMapped);
            cudaHostGetDevicePointer(&mapped, host + 1, 0);
            set<<<1, 1>>>(mapped, 3);
            cudaMemcpy(mapped + 1, mapped, 4, cudaMemcpyDefault);
            host[0] = 9;
            set<<<1, 1>>>(mapped + 2, 4);
            cudaDeviceSynchronize();
            printf("%d %d %d %d", host[0], host[1], host[2], host[3]);
        }
    """
    assert output(source) == "9 3 3 4"


def test_check_reports_a_wrong_direction_that_a_gpu_lets_through():
    source = """
        int main() {
            int *host, *x;
            cudaMallocHost(&host, 4);
            cudaMalloc(&x, 4);
            set<<<1, 1>>>(x, 6);
            int error = cudaMemcpy(host, x, 4, cudaMemcpyHostToDevice);
            printf("%d %d", error, *host);
        }
    """
    result = gl.Program(source=SET + source).check()
    assert result.stdout == "0 6"
    assert [each.kind for each in result.problems] == ["wrong-direction"]
