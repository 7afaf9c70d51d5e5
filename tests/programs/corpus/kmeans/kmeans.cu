// k-means on points from a CSV file.
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

struct Cluster { float x, y, sumX, sumY; int count; };

__global__ void assign(const float2 *points, int n, Cluster *clusters, int k) {
  const int i = threadIdx.x;
  if (i >= n) return;
  int best = 0;
  float nearest = INFINITY;
  for (int c = 0; c < k; ++c) {
    const float distance = powf(points[i].x - clusters[c].x, 2) + powf(points[i].y - clusters[c].y, 2);
    if (distance < nearest) nearest = distance, best = c;
  }
  atomicAdd(&clusters[best].sumX, points[i].x);
  atomicAdd(&clusters[best].sumY, points[i].y);
  atomicAdd(&clusters[best].count, 1);
}

__global__ void recentre(Cluster *clusters) {
  Cluster &c = clusters[threadIdx.x];
  c = {c.sumX / max(1, c.count), c.sumY / max(1, c.count), 0, 0, 0};
}

int main(int argc, const char *argv[]) {
  if (argc < 3) return EXIT_FAILURE;
  const int k = std::stoi(argv[2]);
  std::ifstream file(argv[1]);
  std::vector<float2> points;
  for (std::string line; std::getline(file, line);) {
    float2 p;
    char comma;
    std::istringstream(line) >> p.x >> comma >> p.y;
    points.push_back(p);
  }
  std::vector<Cluster> clusters;
  for (int c = 0; c < k; ++c) clusters.push_back({points[c].x, points[c].y});
  float2 *d_points;
  Cluster *d_clusters;
  cudaMalloc(&d_points, points.size() * sizeof(float2));
  cudaMalloc(&d_clusters, k * sizeof(Cluster));
  cudaMemcpy(d_points, points.data(), points.size() * sizeof(float2), cudaMemcpyHostToDevice);
  cudaMemcpy(d_clusters, clusters.data(), k * sizeof(Cluster), cudaMemcpyHostToDevice);
  for (int iteration = 0; iteration < 4; ++iteration) {
    assign<<<1, 32>>>(d_points, points.size(), d_clusters, k);
    recentre<<<1, k>>>(d_clusters);
  }
  cudaMemcpy(clusters.data(), d_clusters, k * sizeof(Cluster), cudaMemcpyDeviceToHost);
  for (const auto &c : clusters) std::cout << c.x << ", " << c.y << std::endl;
  cudaFree(d_points);
  cudaFree(d_clusters);
}
