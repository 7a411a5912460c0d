// Loops with no closed form. Each proof needs a stride or an invariant, and each twin breaks it.
// flags: --only bugs --block 64 --grid 1

// expect: proved
__global__ void skipping(int *out, const int *skip, int n) {
  for (int i = threadIdx.x; i < n; i += skip[i] ? 2 * blockDim.x : blockDim.x) out[i] = 1 + threadIdx.x;
}

__global__ void nested(int *out, int n, int m) {
  int at = threadIdx.x;
  for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) { out[at] = threadIdx.x; at += blockDim.x; }
}

__global__ void compact(int *out, const int *in, int n) {
  int count = 0;
  for (int i = 0; i < n; i++) if (in[threadIdx.x * n + i] > 0) out[threadIdx.x * n + count++] = threadIdx.x;
}

__global__ void ring(int *out, int n) {
  int slot = 0;
  for (int i = 0; i < n; i++) { out[threadIdx.x * 3 + slot] += i; slot = slot == 2 ? 0 : slot + 1; }
}

__global__ void argmax(int *out, const float *in, int n) {
  int best = 0;
  for (int i = 1; i < n; i++) if (in[threadIdx.x * n + i] > in[threadIdx.x * n + best]) best = i;
  if (n > 0) out[threadIdx.x * n + best] = threadIdx.x;
}

__global__ void walk(float *s, int n) {
  float *p = s + threadIdx.x * n, *e = p + n;
  while (p < e) { if (*p > 0) p++; else { *p = threadIdx.x; p += 2; } }
}

// cufix: requires n >= 2 && (n & (n - 1)) == 0
__global__ void prescan_any(float *t, int n) {
  int tid = threadIdx.x, offset = 1;
  for (int d = n >> 1; d > 0; d >>= 1) {
    __syncthreads();
    if (tid < d) t[offset * (2 * tid + 2) - 1] += t[offset * (2 * tid + 1) - 1];
    offset *= 2;
  }
  if (tid == 0) t[n - 1] = 0;
  for (int d = 1; d < n; d *= 2) {
    offset >>= 1;
    __syncthreads();
    if (tid < d) { int a = offset * (2 * tid + 1) - 1, b = offset * (2 * tid + 2) - 1; float x = t[a]; t[a] = t[b]; t[b] += x; }
  }
}

// Only a run of the loop suggests that `slot` stays even and below 8.
__global__ void hopping(int *out, const int *in, int n) {
  int slot = 0;
  for (int i = 0; i < n; i++) {
    out[threadIdx.x / 2 * 8 + slot + threadIdx.x % 2] = threadIdx.x;
    slot = (slot + (in[threadIdx.x + i] & 6)) & 7;
  }
}

// expect: data-race
__global__ void nested_racy(int *out, int n, int m) {
  int at = threadIdx.x;
  for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) { out[at] = threadIdx.x; at += blockDim.x - 1; }
}

// expect: tested, input-dependent-race
__global__ void ring_racy(int *out, int n) {
  int slot = 0;
  for (int i = 0; i < n; i++) { out[threadIdx.x * 3 + slot] += i; slot = slot == 3 ? 0 : slot + 1; }
}
