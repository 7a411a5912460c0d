// Only one long run can end, and it must be made with the buffer that the host may also leave null.

// expect: data-race unfixed
__global__ void late(unsigned *out) {
  unsigned sum = threadIdx.x;
  for (int i = 0; i < 200000; i++) sum = sum * 3 + i;
  out[threadIdx.x / 2] = sum;
}

bool is_wanted();

void run() {
  unsigned *out = nullptr;
  if (!is_wanted()) {
  } else {
    cudaMalloc(&out, 1024);
  }
  late<<<1, 128>>>(out);
}
