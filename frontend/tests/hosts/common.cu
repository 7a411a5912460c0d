// The start of every generated program. An at sign stands for the parameters of a kernel.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Too long to be inlined, so that calls are followed as calls.
#define TEN(text) text text text text text text text text text text
#define LONG TEN(TEN(rand(); rand();))

struct Record { int first, items[3], last; };
struct Link { int *to; Link *next; };
struct Setter { virtual void set(int *to, int value) { *to = value; } };
struct Doubler : Setter { void set(int *to, int value) override { *to = value * 2 % 61 + 1; } };
struct Restore { int *to, value; ~Restore() { *to = value; } };
struct Pair { int *in, *out; };

int knob = 5;
static int *stash;

__global__ void fill(@) { *a = n; }
__global__ void k1(@) {}
void relaunch(int threads) { k1<<<1, threads>>>(1, 0, 0, threads); }

static void set(int *to, int value) { *to = value; }
static void set_slowly(int *to, int value) { LONG *to = value; }
static void set_stashed(int value) { LONG *stash = value; }
static void set_deeply(int *to, int value, int depth) { if (depth) set_deeply(to, value, depth - 1); else *to = value; }
static void set_and_throw(int *to, int value, int fails) { LONG *to = value; if (fails) throw 1; *to = 3; }
static void set_both(int *one, int *other) { LONG *one = 11; *other = 12; }
static int *either(int *one, int *other, int which) { LONG return which ? one : other; }
static int spoil(Record copy, int *to) { LONG copy.first = copy.last = 13; *to = 14; return copy.items[1]; }
static void *work(void *to) { *(int *)to = 15; return 0; }
static int order(const void *, const void *) { *stash = 16; return 0; }
static void exchange(Pair *pair) { LONG int *in = pair->in; pair->in = pair->out; pair->out = in; }
