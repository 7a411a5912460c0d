// The launches in sight have one thread. Another file could make larger ones, but no error rests on that.
// flags: --only bugs

// expect: clean
__global__ void handed_out(int *out) { out[0] = threadIdx.x; }

__global__ void behind_launcher(int *out) { out[0] = threadIdx.x; }

void measure(const void *kernel);
void launch(int *out, int threads) { behind_launcher<<<1, threads>>>(out); }

int main() {
  int *out;
  cudaMalloc(&out, 4);
  handed_out<<<1, 1>>>(out);
  launch(out, 1);
  measure((const void *)handed_out);
}
