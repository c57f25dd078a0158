from strideproof.ops import Data, Index, op


@op(
    k_cache=Data("blocks block_size *row", written=True),
    v_cache=Data("blocks block_size *row", written=True),
    keys=Data("tokens *row"),
    values=Data("tokens *row"),
    slots=Index("tokens", into="blocks*block_size", unique=True, padding=-1),
)
def kv_write(k_cache, v_cache, keys, values, slots):
    live = slots >= 0
    places = divmod(slots[live], k_cache.shape[1])
    k_cache[places], v_cache[places] = keys[live], values[live]


def kernel(k_cache, v_cache, keys, values, slots):  # it forgets that -1 is padding
    for key, value, slot in zip(keys, values, slots.tolist(), strict=True):
        place = divmod(slot, k_cache.shape[1])
        k_cache[place], v_cache[place] = key, value
