// RDNA has wavefronts of 32 lanes.
// flags: --arch gfx1100
// expect: proved
#include "warp_size.h"
