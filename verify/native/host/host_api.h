// Stand-in for all that host code includes from the vendor. It is read before each source.
#pragma once
#include "checks.h"  // First: it sets up the standard library.

#include <algorithm>
#include <array>
#include <cassert>
#include <climits>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "context.h"
#include "definition.h"
#include "library.h"
#include "logs.h"
#include "registry.h"
#include "scratch.h"
#include "template_keys.h"
#include "tiling_data.h"

// Host code relies on the vendor's headers for these.
using std::map, std::string, std::vector;
