// All shortest paths, in the manner of a programming contest.
#include <bits/stdc++.h>
using namespace std;
typedef long long ll;
#define rep(i, n) for (int i = 0; i < (n); i++)
const ll INF = 1e15;

__global__ void relax(ll *d, int n, int k) {
    int i = blockIdx.x, j = threadIdx.x;
    if (i != k && j != k) d[i * n + j] = min(d[i * n + j], d[i * n + k] + d[k * n + j]);
}

int main() {
    int n, m;
    cin >> n >> m;
    vector<ll> d(n * n, INF);
    rep(i, n) d[i * n + i] = 0;
    rep(e, m) { int u, v; cin >> u >> v; cin >> d[u * n + v]; }
    ll *g;
    cudaMalloc(&g, n * n * sizeof(ll));
    cudaMemcpy(g, &d[0], n * n * sizeof(ll), cudaMemcpyHostToDevice);
    rep(k, n) relax<<<n, n>>>(g, n, k);
    cudaMemcpy(&d[0], g, n * n * sizeof(ll), cudaMemcpyDeviceToHost);
    rep(i, n) rep(j, n) cout << (d[i * n + j] == INF ? "-" : to_string(d[i * n + j])) << " \n"[j == n - 1];
}
