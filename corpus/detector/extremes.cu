// Sizes that no run gets through end quickly, and are never called clean.
// flags: --only bugs

// expect: incomplete
__global__ void clear_everything(int *out) { memset(out, 0, 1L << 40); }

struct Table {
  int entries[1 << 20];
};

// expect: incomplete
__global__ void table_by_value(Table table, int *out) { out[threadIdx.x] = table.entries[threadIdx.x]; }

__device__ int strides[1 << 27] = {1};

// expect: clean
__global__ void mostly_zeros(int *out) { out[threadIdx.x] = strides[threadIdx.x]; }

void launch(int *out) {
  clear_everything<<<1, 64>>>(out);
  mostly_zeros<<<1, 64>>>(out);
}
