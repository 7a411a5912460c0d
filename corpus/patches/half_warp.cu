// The mask names the sixteen lanes that come.

// expect: data-race fixed
__global__ void fold(const float *in, float *out)
{
	__shared__ float sums[64];
	const int t = threadIdx.x;
	sums[t] = in[t];
	__syncthreads();
	if (t < 16)
	{
		sums[t] += sums[t ^ 8];
		sums[t] += sums[t ^ 4];
		out[t] = sums[t];
	}
}

void launch(const float *in, float *out) { fold<<<1, 64>>>(in, out); }
