// Two names for one variable, and for one launcher.
extern "C" {
int width = 8;
extern int columns __attribute__((alias("width")));
void start(int threads) { LONG k2<<<1, threads>>>(2, 0, 0, 1); }
void begin(int) __attribute__((alias("start")));
}
static void run(int in) {
  width = 8;
  columns = 9 + in;
  start(width);
  begin(20);
}
