#pragma once
#include <cuda_fp16.h>

struct Rgb { unsigned char r, g, b; };
struct Pair { float x, y; };
struct Mixed { short a; double b; int c; };
struct alignas(32) Wide { double v[4]; };
struct Long { int v[100]; };
struct One { float v; };
enum Mode { Add, Subtract };
