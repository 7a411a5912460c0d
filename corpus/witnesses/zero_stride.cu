// The solver offers a width of 0 with an absurd index, which any other width turns into a crash.

// expect: input-dependent-race
__global__ void follow(int *slots, const int *leader, size_t width) {
  if (leader[0] % 77 == -5 && leader[0] < -1000000000) slots[threadIdx.x * width] = slots[leader[0] * width] + threadIdx.x;
}

void run(int *slots, const int *leader, size_t width) { follow<<<1, 128>>>(slots, leader, width); }
