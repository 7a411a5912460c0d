// A flag widens the wavefronts of RDNA.
// flags: -- --offload-arch=gfx1030 -mwavefrontsize64
// expect: data-race unfixed
#include "warp_size.h"
