#include "../../shared/amounts.h"
