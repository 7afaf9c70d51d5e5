// Loops of one thread that soon stop reaching new elements. Only for the emulator.
#define KERNEL(name) __global__ void name(int* y, int n)

// These add n to y[0].
KERNEL(counts_up) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum++;  // counts_up:
    y[0] += sum;
}
KERNEL(second_pass) {
    for (int i = 1; i <= n; i++) y[i] = 1;
    for (int i = 1; i <= n; i++) y[0] += y[i];
}
KERNEL(walks_backwards) {
    for (int* p = y + n; p != y; p--) y[0] += 1 + *p;
}
KERNEL(tests_at_the_end) {
    do y[0]++;
    while (--n);
}
KERNEL(counts_in_floats) {
    for (float t = 0; t < n / 2.0f; t += 0.5f) y[0]++;
}
KERNEL(breaks_out) {
    for (size_t i = 0;; i++) {
        if (i == n) break;
        y[0]++;
    }
}
KERNEL(has_two_conditions) {
    for (int i = 0; i < n && y[1] == 0; i++) y[0]++;
}
KERNEL(counts_in_its_last_condition) {
    for (int i = 0; y[1] == 0 && i < n; i++) y[0]++;
}
KERNEL(long_inside_short) {
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < n / 2; i++) y[0]++;
}
KERNEL(short_inside_long) {
    for (int i = 0; i < n / 2; i++)
        for (int pass = 0; pass < 2; pass++) y[0]++;
}
__device__ int depth(int n) { return n ? 1 + depth(n - 1) : 0; }
KERNEL(makes_calls) {
    for (int i = 0; i < n / 10; i++) y[0] += 10 * depth(1);
}

// These never end, though something in them counts.
KERNEL(wrong_direction) {
    for (long long i = 0; i < n; i--) y[0]++;  // wrong_direction:
}
KERNEL(steps_over_the_end) {
    for (int i = 1; i != n; i += 2) y[0]++;  // steps_over_the_end:
}
KERNEL(counter_too_narrow) {
    for (unsigned char i = 0; i < n; i++) y[0]++;  // counter_too_narrow:
}
KERNEL(float_stops_growing) {
    for (float t = 16777000; t < 2e7f; t++) y[0]++;  // float_stops_growing:
}
KERNEL(wrong_counter) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; i++) y[0]++;  // wrong_counter:
}
KERNEL(endless_around_long) {
    while (y[1] == 0) {  // endless_around_long:
        for (int i = 0; i < n; i++) y[0]++;
    }
}
