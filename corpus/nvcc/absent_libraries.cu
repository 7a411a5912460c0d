// Host code that uses libraries which are not installed keeps its launches and instantiations.
// flags: --only bugs
#include <boost/not_installed.hpp>
#include <cublas_v2.h>
#include <mpi.h>
#include <nccl.h>
#include <omp.h>

// Safe only in blocks of one thread, so this is clean only if its launch was kept.
// expect: clean
template <class T>
__global__ void single(T *out) { *out += threadIdx.x; }

// expect: data-race fixed
template <int N>
__global__ void mirror(float *data) {
  __shared__ float staged[N];
  staged[threadIdx.x] = data[threadIdx.x];
  data[threadIdx.x] = staged[N - 1 - threadIdx.x];
}

struct Context {
  cublasHandle_t blas;
  ncclComm_t peers;
};

int main(int argc, char **argv) {
  int rank;
  float *data;
  Context context;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  cudaMalloc(&data, 1024);
  boost::optional<int> device = boost::make_optional(rank);
  if (cublasCreate(&context.blas) != CUBLAS_STATUS_SUCCESS) return 1;
#pragma omp parallel num_threads(omp_get_max_threads())
  single<<<1, 1>>>(data);
  ncclAllReduce(data, data, 64, ncclFloat, ncclSum, context.peers, 0);
  mirror<64><<<1, 64>>>(data);
  return MPI_Finalize();
}
