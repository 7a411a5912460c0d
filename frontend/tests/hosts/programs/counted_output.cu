// `%n` makes an output function write, and `strtol` leaves a pointer into its input.
static void run(int in) {
  int threads = 8;
  char text[4] = "12", line[8], *end;
  snprintf(line, sizeof line, "abc%n", &threads);
  k2<<<1, threads>>>(2, 0, 0, 1);
  strtol(text, &end, 10);
  *end = 7;
  k3<<<1, text[2] + 1>>>(3, 0, 0, 1);
}
