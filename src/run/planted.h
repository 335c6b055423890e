#pragma once

#include "decide/planted.h"
