// Fields are reached by pointers to members, from a later field, and through a union.
struct Shape {
  int threads, blocks;
  void launch(int count) { LONG k2<<<blocks, threads>>>(2, 0, 0, count); }
};
static void set_owner(int *blocks, int in) { LONG((Shape *)(blocks - in % 2))->threads = 9; }
static void run(int in) {
  Shape shape = {8, 2};
  shape.launch(1);
  set_owner(&shape.blocks, in);
  shape.*(in > 1 ? &Shape::threads : &Shape::blocks) += 1;
  auto method = &Shape::launch;
  (shape.*method)(2);
  union { int whole; struct { unsigned low : 4, high : 4; }; float real; } bits = {8};
  bits.high = 1;
  k3<<<1, bits.whole>>>(3, 0, 0, 1);
}
