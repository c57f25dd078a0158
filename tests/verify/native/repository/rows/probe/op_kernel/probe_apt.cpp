#include "../inc/amounts.h"
#include "arch35/body.h"
#include "arch35/keys.h"

template <int WIDTH, bool ORDERED, class COUNT>
__global__ __aicore__ void probe(GM_ADDR y) {
  *(int32_t*)y = kFromInc + kFromSibling + WIDTH * ORDERED * sizeof(COUNT);
}
