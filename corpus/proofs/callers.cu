// The callers of a barrier's function come from the compiled code, and not from its name.
struct Tile { int *cells; };

static __device__ int operator+(Tile tile, int value) {
  tile.cells[threadIdx.x] = value;
  __syncthreads();
  return tile.cells[threadIdx.x];
}

// Another file may call this with memory that it shares, and its call of the operator spells no name.
__device__ int through_operator(int *cells) { return Tile{cells} + 1; }

// expect: redundant-barrier unfixed
static __global__ void uses_operator(int *out) {
  __shared__ int cells[64];
  out[threadIdx.x] = Tile{cells} + 2;
}

static __device__ int keep(int *cells, int value) {
  cells[threadIdx.x] = value;
  __syncthreads();
  return cells[threadIdx.x];
}

static __device__ float keep(float value) { return value; }

// This calls the overload that has no barrier.
__device__ float through_overload(float value) { return keep(value); }

// expect: redundant-barrier fixed
static __global__ void uses_overload(int *out) {
  __shared__ int cells[64];
  out[threadIdx.x] = keep(cells, 2);
}

int main() {
  int *out;
  cudaMalloc(&out, 64 * sizeof(int));
  uses_operator<<<1, 64>>>(out);
  uses_overload<<<1, 64>>>(out);
}
