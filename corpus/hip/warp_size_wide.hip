// gfx9 has wavefronts of 64 lanes.
// flags: --arch gfx942
// expect: data-race unfixed
#include "warp_size.h"
