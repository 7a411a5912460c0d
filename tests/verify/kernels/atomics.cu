// expect counts: proved-for-this-launch
// cufix: ensures *count == old(*count) + 128
__global__ void counts(int *count) { atomicAdd(count, 1); }

// expect tickets: proved-for-this-launch
// cufix: requires *next == 0
// cufix: ensures sum(i in 0..4: out[i]) == 6
__global__ void tickets(int *next, int *out) { out[blockIdx.x * 2 + threadIdx.x] = atomicAdd(next, 1); }

// expect two_counters: proved-for-this-launch
// cufix: ensures out[0] != out[2]
__global__ void two_counters(int *next, int *out) { out[threadIdx.x] = atomicAdd(&next[threadIdx.x % 2], 1); }

// expect own_cells: proved-for-this-launch
// cufix: ensures forall i in 0..32: out[i] == old(cells[i])
__global__ void own_cells(int *cells, int *out) { out[threadIdx.x] = atomicExch(&cells[threadIdx.x], 0); }

// expect last_wins: contract
// cufix: ensures *winner == 2
__global__ void last_wins(int *winner) { atomicExch(winner, threadIdx.x); }

// expect mixed: contract
// cufix: requires *cell == 0
// cufix: ensures *cell == 5
__global__ void mixed(int *cell) {
  if (blockIdx.x == 0) atomicAdd(cell, 1); else atomicMax(cell, 5);
}

// Only an order in the middle breaks it, and the simulator runs no such order.
// expect middle_wins: unknown
// cufix: ensures *winner != 1
__global__ void middle_wins(int *winner) { atomicExch(winner, threadIdx.x); }

// expect too_many_orders: unknown
// cufix: ensures *winner < 12
__global__ void too_many_orders(int *winner) { atomicExch(winner, threadIdx.x); }

void run(int *a, int *b) {
  counts<<<2, 64>>>(a);
  tickets<<<2, 2>>>(a, b);
  two_counters<<<1, 4>>>(a, b);
  own_cells<<<1, 32>>>(a, b);
  last_wins<<<1, 3>>>(a);
  mixed<<<2, 1>>>(a);
  middle_wins<<<1, 3>>>(a);
  too_many_orders<<<1, 12>>>(a);
}
