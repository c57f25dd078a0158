#define ENTRY extern "C" __global__ __aicore__
ENTRY void probe(GM_ADDR y) {}
