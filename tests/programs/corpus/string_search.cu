// Counts words in a text.
#include <iostream>
#include <map>
#include <string>
using namespace std;

__global__ void countMatches(const char *text, int length, const char *word, int wordLength, int *matches)
{
    int start = blockIdx.x * blockDim.x + threadIdx.x;
    bool same = start + wordLength <= length;
    for (int i = 0; same && i < wordLength; i++) same = text[start + i] == word[i];
    int inBlock = __syncthreads_count(same);
    if (threadIdx.x == 0) atomicAdd(matches, inBlock);
}

char *toDevice(const string &s)
{
    char *p;
    cudaMalloc((void **)&p, s.size() + 1);
    cudaMemcpy(p, s.c_str(), s.size() + 1, cudaMemcpyHostToDevice);
    return p;
}

int main(int argc, char **argv)
{
    ios::sync_with_stdio(false);
    string text;
    getline(cin, text);
    char *d_text = toDevice(text);
    int *d_matches;
    cudaMalloc((void **)&d_matches, sizeof(int));
    map<string, int> counts;
    for (int a = 1; a < argc; a++) {
        string word = argv[a];
        char *d_word = toDevice(word);
        cudaMemset(d_matches, 0, sizeof(int));
        countMatches<<<text.length() / 32 + 1, 32>>>(d_text, text.length(), d_word, word.length(), d_matches);
        cudaMemcpy(&counts[word], d_matches, sizeof(int), cudaMemcpyDeviceToHost);
        cudaFree(d_word);
    }
    for (auto &[word, count] : counts) cout << '"' << word << "\" occurs " << count << " times" << endl;
    cudaFree(d_text);
    cudaFree(d_matches);
}
