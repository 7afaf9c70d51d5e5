// Black-Scholes prices, written to a binary file and read back.
#include <array>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>

struct Option { char kind; double spot; float strike, years; };  // has padding

__global__ void price(const Option *options, double *prices, double rate, double volatility) {
    Option o = options[threadIdx.x];
    double spread = volatility * std::sqrt(o.years), sign = o.kind == 'C' ? 1 : -1;
    double d1 = (std::log(o.spot / o.strike) + rate * o.years) / spread + spread / 2;
    prices[threadIdx.x] = sign * (o.spot * normcdf(sign * d1) - o.strike * std::exp(-rate * o.years) * 0.5 * erfc(-sign * (d1 - spread) * M_SQRT1_2));
}

int main() {
    std::array<Option, 4> options{{{'C', 100, 100, 1}, {'P', 100, 100, 1}, {'C', 42, 40, 0.5f}, {'P', 30, 45, 2}}};
    std::array<double, 4> prices, again;
    Option *d_options;
    double *d_prices;
    cudaMalloc(&d_options, sizeof options);
    cudaMalloc(&d_prices, sizeof prices);
    cudaMemcpy(d_options, options.data(), sizeof options, cudaMemcpyHostToDevice);
    price<<<1, options.size()>>>(d_options, d_prices, 0.05, 0.2);
    cudaMemcpy(prices.data(), d_prices, sizeof prices, cudaMemcpyDeviceToHost);
    std::ofstream("prices.bin", std::ios::binary).write(reinterpret_cast<char *>(prices.data()), sizeof prices);
    std::ifstream("prices.bin", std::ios::binary).read(reinterpret_cast<char *>(again.data()), sizeof again);
    for (size_t i = 0; i < again.size(); i++) std::cout << options[i].kind << ' ' << std::setprecision(8) << again[i] << '\n';
    cudaFree(d_options);
    cudaFree(d_prices);
}
