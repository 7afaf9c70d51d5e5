// Mistakes with variables, subscripts and pointers that PTX alone would hide, and their correct
// look-alikes. They are launched and marked as those of faults.cu are.
#include <cuda_fp16.h>
#define KERNEL(name) extern "C" __global__ void name(float* x, float* y, int n)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

struct Padded {
    char tag;
    float value;
};
struct Bins {
    float a[32];
    float total;
};
struct Row {
    float v[4];
    __device__ float& operator[](int i) { return v[i]; }
};
struct Bits { unsigned low : 4, high : 4; };
struct Open {
    int count;
    float items[1];
};
struct Counter {
    float total;
    __device__ Counter() {}
    __device__ void add(float v) { total += v; }
};
__device__ void make(int** p) {
    int a[2] = {5, 7};
    *p = a;
}
__device__ float* address_of_local(float v) {
    float copy = v;
    return &copy;
}
__device__ const float& reference_to_local(float v) {
    float twice = 2 * v;
    return twice;
}
__device__ void keep(float* from, float** to) { *to = from; }
__device__ void leak_through_call(float v, float** to) { keep(&v, to); }
__device__ float sign_of(float v) {
    if (v > 0.5f) return 1;
}
__device__ void split(float v, float* whole, float& part) {
    *whole = floorf(v);
    part = v - *whole;
}
__device__ float sum_of(const float* values, int count) {
    float total = 0;
    for (int i = 0; i < count; i++) total += values[i];
    return total;
}
__device__ float with_scratch(float v) {
    float scratch[2] = {v, v};
    return sum_of(scratch, 2);
}
__device__ float deep(float v, int depth) { return depth ? deep(v, depth - 1) : v; }
__device__ float pick(Bins bins, int i) { return bins.a[i]; }

KERNEL(sum_starts_unset) {
    float sum;
    for (int i = 0; i < n; i++) sum += x[i];  // fault: uninitialized
    y[I] = sum;
}
KERNEL(set_in_one_branch) {
    float v;
    if (I < n) v = x[I];
    y[I] = v;  // fault: uninitialized
}
KERNEL(maximum_starts_unset) {
    float best;
    for (int i = 0; i < 4; i++) best = fmaxf(best, x[i]);  // fault: uninitialized
    y[I] = best;
}
KERNEL(counter_starts_unset) {
    for (int i; i < 4; i++) y[I] += 1;  // fault: uninitialized
}
KERNEL(flag_starts_unset) {
    bool found;
    if (x[I] > 0.5f) found = true;
    if (found) y[I] = 1;  // fault: uninitialized
}
KERNEL(compared_with_a_rare_value) {
    long long key;
    y[I] = key == 4242 ? 1 : 2;  // fault: uninitialized
}
KERNEL(index_starts_unset) {
    int i;
    y[i] = x[I];  // fault: uninitialized
}
KERNEL(pointer_starts_unset) {
    float* p;
    if (T < 32) p = y;
    p[I] = 1;  // fault: uninitialized
}
KERNEL(prints_an_unset_value) {
    double v;
    printf("%d %f\n", n, v);  // fault: uninitialized
}
KERNEL(accumulators_start_unset) {
    float acc[2][4];
    for (int i = 0; i < 7; i++) acc[i / 4][i % 4] = 0;
    for (int i = 0; i < 8; i++) acc[i / 4][i % 4] += x[i];  // fault: uninitialized
    y[I] = acc[1][3];
}
KERNEL(array_is_new_in_each_round) {
    for (int round = 0; round < 2; round++) {
        int seen[2];
        if (round == 0) seen[T % 2] = 1;
        y[I] += seen[T % 2];  // fault: uninitialized
    }
}
KERNEL(member_starts_unset) {
    float4 v;
    v.x = v.y = v.z = x[I];
    if (I < 32) reinterpret_cast<float4*>(y)[I] = v;  // fault: uninitialized
}
KERNEL(constructor_sets_nothing) {
    Counter counter;
    counter.add(x[I]);
    y[I] = counter.total;  // fault: uninitialized
}
KERNEL(half_starts_unset) {
    __half sum;
    sum = __hadd(sum, __float2half(x[I]));
    y[I] = __half2float(sum);  // fault: uninitialized
}
KERNEL(unset_through_shared_memory) {
    __shared__ float s[64];
    float v;
    if (T < 60) v = x[I];
    s[T] = v;
    __syncthreads();
    y[I] = s[63 - T];  // fault: uninitialized
}
KERNEL(unset_through_a_shuffle) {
    double v;
    if (T % 32 == 0) v = x[I];
    y[I] = __shfl_sync(~0u, v, 1);  // fault: uninitialized
}
KERNEL(unset_through_calls) {
    float v;
    y[I] = deep(v, T % 3);  // fault: uninitialized
}
KERNEL(unset_in_an_atomic) {
    float part;
    atomicAdd(y, part);  // fault: uninitialized
}
KERNEL(missing_return) {
    y[I] = sign_of(x[I]);  // fault: uninitialized
}

KERNEL(past_the_row) {
    __shared__ float s[9][8];
    s[T / 8][T % 8] = x[I];
    if (T < 8) s[8][T] = 0;
    __syncthreads();
    y[I] = s[T / 8][T % 8 + 1];  // fault: out-of-bounds
}
KERNEL(before_the_row) {
    float a[2][4] = {};
    a[1][int(T % 4) - 1] = 1;  // fault: out-of-bounds
    y[I] = a[0][T % 4];
}
KERNEL(past_the_row_by_a_constant) {
    __shared__ float s[2][8];
    s[0][8] = 1;  // fault: out-of-bounds
}
KERNEL(past_the_middle_dimension) {
    float a[2][2][2] = {};
    y[I] = a[0][T % 3][0];  // fault: out-of-bounds
}
KERNEL(past_the_row_of_a_pointer) {
    float (*rows)[4] = reinterpret_cast<float (*)[4]>(x);
    y[I] = rows[0][T % 5];  // fault: out-of-bounds
}
KERNEL(past_the_row_in_an_atomic) {
    __shared__ int counts[2][4];
    if (T < 8) counts[T / 4][T % 4] = 0;
    __syncthreads();
    atomicAdd(&counts[0][T % 5], 1);  // fault: out-of-bounds
}
KERNEL(past_the_row_of_structs) {
    float3 points[2][2] = {};
    float3 p = points[0][T % 3];  // fault: out-of-bounds
    y[I] = p.x;
}
KERNEL(into_the_next_member) {
    Bins p = {};
    p.a[32] = 1;  // fault: out-of-bounds
    y[I] = p.total;
}
KERNEL(into_the_next_member_of_shared) {
    __shared__ Bins p;
    if (T <= 32) p.a[T] = 1;  // fault: out-of-bounds
}

KERNEL(unused_read) {
    float next = x[I + 1];  // fault: out-of-bounds
}
KERNEL(unused_read_of_a_vector) {
    float4 v = reinterpret_cast<float4*>(x)[I];  // fault: out-of-bounds
}
KERNEL(unused_read_of_a_struct) {
    float3 v = reinterpret_cast<float3*>(x)[I];  // fault: out-of-bounds
}
KERNEL(overwritten_read) {
    float v = x[I + 1];  // fault: out-of-bounds
    v = 1;
    y[I] = v;
}
KERNEL(array_of_a_function_that_returned) {
    int* p;
    make(&p);
    y[I] = p[T % 2];  // fault: out-of-bounds
}
KERNEL(pointer_to_a_local) {
    *address_of_local(x[I]) = 1;  // fault: out-of-bounds
}
KERNEL(reference_that_dangles) {
    y[I] = reference_to_local(x[I]);  // fault: out-of-bounds
}
KERNEL(parameter_that_escapes) {
    float* p;
    leak_through_call(x[I], &p);
    y[I] = *p;  // fault: out-of-bounds
}

KERNEL(array_of_a_block_that_ended) {
    float* p = x;
    if (T < 32) {
        float a[2] = {1, 2};
        p = a;
    }
    y[I] = p[T % 2];  // fault: out-of-bounds
}
KERNEL(reference_past_the_row) {
    __shared__ float s[9][8];
    float& next = s[T / 8][T % 8 + 1];  // fault: out-of-bounds
    next = 1;
}
KERNEL(union_is_partly_set) {
    union {
        float4 vector;
        float items[4];
    } u;
    u.items[0] = 1;
    y[I] = u.items[T % 4];  // fault: uninitialized
}

KERNEL(ok_small_member_of_a_union) {
    struct {
        int tags[2];
        union {
            float narrow;
            double wide;
        };
    } item;
    item.tags[0] = item.tags[1] = 0;
    item.narrow = x[I];
    if (I < 32) reinterpret_cast<decltype(item)*>(y)[I] = item;
}
KERNEL(ok_pointers_within_their_blocks) {
    for (int i = 0; i < 4; i++) {
        float a[2] = {x[i], 1}, b = 2;
        float* p = T % 2 ? a : &b;
        if (i == T % 4) continue;
        for (int j = 0; j < 2 && *p > 0; j++) y[I] += j ? *p : sum_of(a, 2);
        switch (T % 3) {
            case 0: y[I] += *p; break;
            case 1: {
                float c = *p, *q = &c;
                y[I] += *q;
            }
        }
        do y[I] += *p;
        while (y[I] < 0);
        if (*p > 0.9f) break;
    }
}
KERNEL(ok_broadcast_from_one_lane) {
    int v;
    if (T % 32 == 0) v = n;
    v = __shfl_sync(~0u, v, 0);
    y[I] = v;
}
KERNEL(ok_unset_lanes_are_left_out) {
    float v;
    if (T % 32 < 16) v = x[I];
    for (int d = 8; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (T % 32 == 0) y[I] = v;
}
KERNEL(ok_set_and_used_under_one_condition) {
    float v;
    bool inside = I < n;
    if (inside) v = x[I];
    float scaled = 2 * v;
    y[I] = inside ? scaled : 0;
    if (inside & (v > 0.5f)) y[I] = 1;
}
KERNEL(ok_unset_values_rest_in_shared_memory) {
    __shared__ float s[64];
    float v;
    if (T < 32) v = x[I];
    s[T] = v;
    __syncthreads();
    y[I] = s[T % 32];
}
KERNEL(ok_copy_of_a_partly_set_array) {
    Bins a, b;
    a.a[T % 32] = x[I];
    b = a;
    y[I] = b.a[T % 32] + pick(a, T % 32);
}
KERNEL(ok_padding_is_never_set) {
    Padded p, many[2];
    p.tag = 1;
    p.value = x[I];
    many[T % 2] = p;
    if (I < 64) reinterpret_cast<Padded*>(y)[I] = many[T % 2];
}
KERNEL(ok_packed_members) {
    uchar4 pixel, copy;
    pixel.x = T;
    if (n > 0) pixel.y = 2;
    *reinterpret_cast<unsigned*>(&copy) = *reinterpret_cast<unsigned*>(&pixel);
    y[I] = copy.x + copy.y;
}
KERNEL(ok_built_bit_by_bit) {
    unsigned word;
    for (int b = 0; b < n - 96; b++) word = (word & ~(0xFFu << 8 * b)) | T << 8 * b;
    Bits bits;
    bits.low = T;
    y[I] = word + bits.low;
}
KERNEL(ok_set_through_pointers) {
    float whole, part, sine, cosine;
    split(x[I], &whole, part);
    sincosf(part, &sine, &cosine);
    y[I] = whole + sine + cosine;
}
KERNEL(ok_structured_binding) {
    auto [a, b] = make_float2(x[I], 1);
    y[I] = a + b;
}
KERNEL(ok_unused_part_of_shared_memory) {
    __shared__ float4 s[64];
    s[T].x = x[I];
    float4 v = s[T];
    auto twice = [](const float4& p) { return make_float4(2 * p.x, 2 * p.y, 2 * p.z, 2 * p.w); };
    auto first = [](const float4& p) { return p.x + 0 * sizeof(p.w); };
    y[I] = first(twice(v));
}
KERNEL(ok_flat_view) {
    __shared__ float s[8][8];
    (&s[0][0])[T] = x[I];
    __syncthreads();
    float* flat = s[0];
    y[I] = flat[63 - T] + reinterpret_cast<float*>(s)[T] + *(&s[0][0] + T);
}
KERNEL(ok_end_of_a_row) {
    float a[2][4] = {};
    for (float* p = &a[0][0]; p != &a[0][4]; p++) *p = 1;
    y[I] = a[0][T % 4] + (&a[0][4])[-1];
}
KERNEL(ok_struct_with_an_open_end) { y[I] = reinterpret_cast<Open*>(x)->items[T]; }
KERNEL(ok_guarded_subscript) {
    Row rows[2] = {};
    y[I] = T < 4 ? rows[0][T] : 0;
}
KERNEL(ok_local_array_in_each_call) {
    for (int i = 0; i < T % 3; i++) y[I] += with_scratch(x[i]);
}

struct Body { float position, mass, velocity; };
KERNEL(ok_copy_of_a_struct_whose_unused_member_is_written) {
    Body* bodies = reinterpret_cast<Body*>(y);
    if (I >= 40) return;
    Body other = bodies[(I + 1) % 40];
    bodies[I].velocity += other.position + 1;
}
KERNEL(copy_of_a_struct_whose_used_member_is_written) {
    Body* bodies = reinterpret_cast<Body*>(y);
    if (I >= 40) return;
    Body other = bodies[(I + 1) % 40];
    bodies[I].velocity = other.velocity + 1;  // fault: race
}

KERNEL(string_starts_unset) {
    char name[8];
    name[0] = 'a';
    if (I == 0) printf("%d: %s\n", n, name);  // fault: uninitialized
}
KERNEL(shared_string_starts_unset) {
    __shared__ char name[8];
    if (I == 0) printf("%s\n", name);  // fault: uninitialized
}
KERNEL(string_without_its_zero) {
    char name[3] = {'a', 'b', 'c'};
    if (I == 0) printf("%s\n", name);  // fault: out-of-bounds
}
KERNEL(ok_strings_end_at_a_zero_or_a_precision) {
    char name[8], three[3] = {'a', 'b', 'c'};
    name[0] = 'a';
    name[1] = 0;
    if (I == 0) printf("%s %% %.3s %*.*s %p %s\n", name, three, 5, 2, three, three, "text");
}

struct HalfSet {
    float set, unset;
    __device__ HalfSet(float value) : set(value) {}
};
struct Defaulted { float zero, one = 1; };
KERNEL(member_of_a_temporary_starts_unset) {
    y[I] = HalfSet(x[I]).unset;  // fault: uninitialized
}
KERNEL(ok_temporaries_that_are_set_or_cleared) { y[I] = HalfSet(x[I]).set + Defaulted().zero; }

KERNEL(ok_large_arrays_are_cleared_and_copied) {
    float a[600] = {1}, b[600];
    memcpy(b, a, sizeof a);
    y[I] = b[4 * I];
}
KERNEL(large_array_is_copied_unset) {
    float a[300], b[300];
    a[0] = 1;
    memcpy(b, a, sizeof a);
    y[I] = b[I];  // fault: uninitialized
}
KERNEL(memset_counts_bytes) {
    float a[600];
    memset(a, 0, 4 * n);
    y[I] = a[I];  // fault: uninitialized
}
KERNEL(memset_past_a_large_array) {
    float a[300];
    memset(a, 0, 13 * n);  // fault: out-of-bounds
    y[I] = a[I];
}
