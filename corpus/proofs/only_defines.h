#ifndef ONLY_DEFINES_H
#define ONLY_DEFINES_H
#define WIDTH 64
#endif
